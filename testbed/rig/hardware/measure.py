"""Measures the machine that it runs on. As a program, it prints the figures as JSON.

It needs only numpy, and counts CPU time, so that other work on the machine disturbs it little.
"""

import json
import lzma
import os
import platform
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from testbed.rig.hardware.pacing.probes import PRODUCT_GFLOP, Probes, cpu_seconds, made_up_text, usual
from testbed.wire.pacer import Probed

# Each turns our workload's rate into the published benchmark's unit.
_MIPS_PER_MB = 1300.0
_RESNET_OVER_PRODUCT = 1.6

_ROUNDS, _PROBES_A_ROUND = 7, 8
_NARROWER = {"256": ("avx512f", "Haswell"), "128": ("avx2", "Nehalem")}  # On a host with that flag.
_BEYOND_CACHES = 96 * 2**20
_TENSOR = 2 * 2**20  # A PC's caches hold it, and a board's do not.


class Measurement(TypedDict):
    cpu: str
    cpu_part: str
    arch: str
    cores: int
    memory: int
    mips: float
    gflops: float
    bandwidth: float
    copying: float
    widths: dict[str, float]
    flags: list[str]
    probe: float
    product_probe: float


def _cpuinfo(*names: str) -> str:
    with suppress(OSError):
        if lines := [
            line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith(names)
        ]:
            return lines[-1].partition(":")[2].strip()
    return ""


def cpu_name() -> str:
    return _cpuinfo("model name", "Model") or platform.machine()


def _memory_rates() -> tuple[float, float]:
    """In GB a second: reading weights as a language model does, and copying a tensor."""
    import numpy as np

    weights = np.ones((_BEYOND_CACHES // 4096, 1024), np.float32)
    source, copy = np.ones((2, _TENSOR), np.uint8)
    reading = statistics.median(cpu_seconds(lambda: weights @ weights[0]) for _ in range(5))
    copying = statistics.median(cpu_seconds(lambda: np.copyto(copy, source)) for _ in range(25))
    return _BEYOND_CACHES / 1e9 / reading, _TENSOR / 1e9 / copying


def _share_left(probes: Probes, core_type: str) -> float:
    """Of this core's speed, with narrower vectors. OpenBLAS chooses as it loads, so they need a process."""
    command, shares = [sys.executable, "-P", "-m", __spec__.name, core_type], []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as narrow:
        assert narrow.stdin and narrow.stdout
        for _ in range(_ROUNDS * 3):
            narrow.stdin.write(b"\n")
            theirs = float(narrow.stdout.readline())
            shares.append(probes.measure()["inference"] / theirs)
    return round(min(1, statistics.median(shares)), 3)


def _measure() -> Measurement:
    if hasattr(os, "sched_setaffinity"):  # Cores differ, and these figures are compared with each other.
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    probes, text = Probes(), made_up_text(150_000, 20_000)
    megabytes, probed = [], list[Probed]()
    for _ in range(_ROUNDS):  # In turns, so that all meet the same moods of the host.
        # Through LZMA and back, which is what the 7-zip benchmark times.
        megabytes.append(len(text) / 1e6 / cpu_seconds(lambda: lzma.decompress(lzma.compress(text))))
        for _ in range(_PROBES_A_ROUND):
            time.sleep(0.005)
            probed.append(probes.measure())
    (bandwidth, copying), flags = _memory_rates(), _cpuinfo("flags", "Features").split()
    return {
        "cpu": cpu_name(),
        "cpu_part": _cpuinfo("CPU part"),
        "arch": platform.machine(),
        "cores": os.cpu_count() or 1,
        "memory": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        "mips": round(statistics.median(megabytes) * _MIPS_PER_MB, 1),
        "gflops": round(PRODUCT_GFLOP / usual(probed)["inference"] * _RESNET_OVER_PRODUCT, 2),
        "bandwidth": round(bandwidth, 2),
        "copying": round(copying, 2),
        "widths": {
            bits: _share_left(probes, core) for bits, (flag, core) in _NARROWER.items() if flag in flags
        },
        "flags": flags,
        "probe": usual(probed)["general"],
        "product_probe": usual(probed)["inference"],
    }


if __name__ == "__main__":
    if sys.argv[1:]:
        narrower = Probes(sys.argv[1])
        for _ in sys.stdin:
            print(narrower.measure()["inference"], flush=True)
    else:
        print(json.dumps(_measure()))
