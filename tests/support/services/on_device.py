"""Tells what it sees of its device, works for a while, or reads through a mapped file."""

import ctypes
import hashlib
import mmap
import os
import platform
import socket
import struct
import sys
import time
from contextlib import suppress
from pathlib import Path

from tiny import serve

if sys.argv[1:2] == ["map"]:
    with open(sys.argv[2], "rb") as file:
        weights = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
elif sys.argv[1:2] == ["dot-product"]:  # sdot v0.4s, v1.16b, v2.16b; ret. It came with Armv8.2.
    code = mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    code.write(struct.pack("<2I", 0x4E829420, 0xD65F03C0))
    ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(code)))()


def view():
    lines = map(str.split, Path("/proc/meminfo").read_text().splitlines())
    memory = {line[0].rstrip(":"): int(line[1]) * 1024 for line in lines}
    cpuinfo = Path("/proc/cpuinfo").read_text()
    seen = {"cores": os.cpu_count(), "machine": platform.machine(), "cpuinfo": cpuinfo}
    times = [line.split() for line in Path("/proc/stat").read_text().splitlines() if line.startswith("cpu")]
    seen["busy_ticks"] = [int(fields[1]) for fields in times[1:]]
    siblings = Path("/sys/devices/system/cpu").glob("cpu*/topology/thread_siblings")
    seen["physical_cores"] = len({path.read_text() for path in siblings})
    return seen | memory


def cgroup_files(controller, old_name, new_name):
    """What its own cgroup holds in a file, and then each that it can see above that."""
    paths = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    old = [path for names, path in paths.items() if controller in names.split(",")]
    root, name = (f"/sys/fs/cgroup/{controller}", old_name) if old else ("/sys/fs/cgroup", new_name)
    own = Path(old[0] if old else paths[""])
    files = [Path(f"{root}{folder}", name) for folder in (own, *own.parents)]
    return [file.read_text().split()[0] for file in files if file.exists()]


LIMITS = {
    "quotas": cgroup_files("cpu", "cpu.cfs_quota_us", "cpu.max"),
    "memory_limit": cgroup_files("memory", "memory.limit_in_bytes", "memory.max")[0],
}


def work():
    wall, cpu = time.monotonic(), time.thread_time()
    while time.thread_time() < cpu + 0.03:
        hashlib.sha256(bytes(10_000))
    slowdown = (time.monotonic() - wall) / (time.thread_time() - cpu)
    quiet, _ = pair = socket.socketpair()
    quiet.settimeout(0.02)
    with pair[0], pair[1], suppress(TimeoutError):
        quiet.recv(1)
    return view() | LIMITS | {"slowdown": slowdown}


def spike():
    return {"held": len(b"x" * 60 * 2**20)}


def read_weights():
    return {"sum": sum(weights[::4096])}


ROUTES = {
    "/view": view,
    "/work": work,
    "/spike": spike,
    "/weights": read_weights,
    "/": lambda: {"answer": 42},
}
serve(lambda path, body: ROUTES[path]())
