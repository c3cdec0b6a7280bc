"""Whether Python, Node, Java and nginx keep their own timeouts on paced cores, and how much they slow down.

Each runs as a local process, beside itself unpaced. One that is not installed is left out.
"""

import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support.paced import paced

from testbed.rig.hardware.cgroups import Cgroup

SLOWDOWN, TIMEOUT, MOST_LATE = 4, 0.2, 0.05
# Each prints the seconds that a read with a 200 ms timeout took, then the wall and CPU time of some work.
PROGRAMS = {
    "python3": """
import socket, time
listener = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(listener.getsockname(), timeout=0.2)
began = time.monotonic()
try:
    client.recv(1)
except TimeoutError:
    print(time.monotonic() - began)
began, cpu = time.monotonic(), time.process_time()
sum(i * i for i in range(5_000_000))
print(time.monotonic() - began, time.process_time() - cpu)
""",
    "node": """
const net = require("net"), now = () => performance.now() / 1000;
const listener = net.createServer().listen(0, "127.0.0.1", () => {
  const client = net.connect(listener.address().port, "127.0.0.1", () => {
    let began = now();
    client.setTimeout(200, () => {
      console.log(now() - began);
      const cpu = process.cpuUsage();
      began = now();
      for (let i = 0, x = 1; i < 5e7 || x < 0; i++) x = (x * 31) % 8191;
      const used = process.cpuUsage(cpu);
      console.log(now() - began, (used.user + used.system) / 1e6);
      process.exit();
    });
  });
});
""",
    "java": """
import java.net.*;
class Main {
  public static void main(String[] none) throws Exception {
    var listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
    var client = new Socket(listener.getInetAddress(), listener.getLocalPort());
    client.setSoTimeout(200);
    long began = System.nanoTime();
    try { client.getInputStream().read(); }
    catch (SocketTimeoutException expected) { System.out.println((System.nanoTime() - began) / 1e9); }
    var threads = java.lang.management.ManagementFactory.getThreadMXBean();
    long cpu = threads.getCurrentThreadCpuTime();
    began = System.nanoTime();
    for (int i = 0, x = 1; i < 5e7 || x < 0; i++) x = x * 31 % 8191;
    System.out.println((System.nanoTime() - began) / 1e9);
    System.out.println((threads.getCurrentThreadCpuTime() - cpu) / 1e9);
  }
}
""",
}
NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http { access_log off; client_header_timeout 200ms; server { listen unix:SOCKET; } }
"""


def inside(group: Cgroup, *command: object) -> list[str]:
    entering = "".join(f"echo 0 > {folder}/cgroup.procs; " for folder in group.folders())
    return ["sh", "-c", entering + 'exec "$@"', "sh", *map(str, command)]


def run_program(runtime: str, group: Cgroup, folder: Path) -> tuple[float, float]:
    source = folder / ("Main.java" if runtime == "java" else runtime)
    source.write_text(PROGRAMS[runtime])
    done = subprocess.run(inside(group, runtime, source), stdout=subprocess.PIPE, check=True, timeout=120)
    waited, wall, cpu = map(float, done.stdout.split())
    return waited, wall / cpu


def run_nginx(group: Cgroup, folder: Path) -> tuple[float, None]:
    address, settings = folder / "socket", folder / "nginx.conf"
    address.unlink(missing_ok=True)
    settings.write_text(NGINX.replace("SOCKET", str(address)))
    command = inside(group, "nginx", "-p", folder, "-c", settings, "-e", "stderr")
    with subprocess.Popen(command) as server, socket.socket(socket.AF_UNIX) as client:
        try:
            time.sleep(2)
            client.settimeout(10)
            client.connect(str(address))
            began = time.monotonic()
            client.recv(1)
            return time.monotonic() - began, None
        finally:
            server.kill()


def main(folder: Path) -> bool:
    print(f"{'runtime':10}{'wanted':>7}{'slowed by':>11}{'200 ms timeout fired at':>25}")
    met = True
    for runtime in filter(shutil.which, [*PROGRAMS, "nginx"]):
        for slowdown in (1, SLOWDOWN):
            with paced(slowdown, cores=2) as site:
                group = site.group
                waited, slowed = (
                    run_nginx(group, folder) if runtime == "nginx" else run_program(runtime, group, folder)
                )
            print(f"{runtime:10}{slowdown:7}{f'{slowed:.2f}' if slowed else '':>11}{waited * 1000:22.0f} ms")
            met &= abs(waited - TIMEOUT) <= MOST_LATE
    print(f"Target: each timeout fires within {MOST_LATE * 1000:.0f} ms of its time.")
    return met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch)) else "Missed.")
