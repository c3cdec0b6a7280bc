"""How much slower jobs run on two paced cores, beside `docker run --cpus` with the same total CPU.

Arguments, if any, are the slowdowns to try.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from support.paced import paced

from testbed.rig.engine import connect

CORES, IDLE_THREADS = 2, 200
TOLERANCE, MOST_COST = 0.15, 0.10
HELD_TO_TARGET = ("20 ms", "1 s", "2 parallel")
JOBS = Path(__file__).parent / "support" / "jobs.py"


def run_jobs(option: str, idle_threads: int) -> dict[str, float]:
    command = ["docker", "run", "--rm", "-i", "--network=none", option, "testbed-base"]
    command += ["python3", "-", str(idle_threads)]
    done = subprocess.run(command, input=JOBS.read_bytes(), stdout=subprocess.PIPE, check=True, timeout=900)
    return dict(json.loads(done.stdout))


def under_pacer(slowdown: float, idle_threads: int, as_slice: bool) -> tuple[dict[str, float], float]:
    with paced(slowdown, CORES, as_slice=as_slice) as site:
        began, before = time.monotonic(), sum(site.pacer.cpu_times()[:2])
        ratios = run_jobs(f"--cgroup-parent={site.group.docker_parent}", idle_threads)
        return ratios, (sum(site.pacer.cpu_times()[:2]) - before) / (time.monotonic() - began)


def row(*cells: object) -> None:
    print(f"{cells[0]:<8}{cells[1]:<25}" + "".join(f"{cell:>14}" for cell in cells[2:]), flush=True)


def main(slowdowns: list[float]) -> bool:
    engine = connect().info()
    print(f"Wall time over CPU time, on cgroup v{engine['CgroupVersion']} ({engine['CgroupDriver']})")
    row("wanted", "method", "5 ms", *HELD_TO_TARGET, "2 on the GIL", "pacer's core")
    met = True
    for slowdown in slowdowns:
        for idle in (0, IDLE_THREADS):
            ratios, cost = under_pacer(slowdown, idle, engine["CgroupDriver"] == "systemd")
            method = f"pacer, {idle} idle threads" if idle else "pacer"
            row(f"{slowdown:g}", method, *(f"{r:.2f}" for r in ratios.values()), f"{cost:.1%}")
            met &= cost < MOST_COST and all(
                abs(ratios[j] / slowdown - 1) <= TOLERANCE for j in HELD_TO_TARGET
            )
        option = f"--cpus={CORES / slowdown:g}"
        row(f"{slowdown:g}", f"docker run {option}", *(f"{r:.2f}" for r in run_jobs(option, 0).values()))
    print(f"Target: {', '.join(HELD_TO_TARGET)} within {TOLERANCE:.0%}, at under {MOST_COST:.0%} of a core.")
    return met


if __name__ == "__main__":
    sys.exit(0 if main([float(word) for word in sys.argv[1:]] or [2, 4, 8]) else "Missed.")
