"""Measures one core of the machine that it runs on. As a program, it prints the figures as JSON.

It needs only numpy, and counts CPU time, so that other work on the machine disturbs it little.
"""

import json
import lzma
import os
import platform
import random
import statistics
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypedDict

# Each turns our workload's rate into the published benchmark's unit. benchmarks/calibration.py checks both.
_MIPS_PER_MB = 1300.0
_RESNET_SHARE_OF_MATMUL = 1.05

_ROUNDS = 7
_MATRIX = 512
_PROBES_A_ROUND = 8


class Measurement(TypedDict):
    cpu: str
    arch: str
    cores: int
    memory: int
    mips: float
    gflops: float
    probe: float


def _cpu_seconds(work: Callable[[], object]) -> float:
    began = time.thread_time()
    work()
    return time.thread_time() - began


@cache
def _text(words: int, vocabulary: int) -> bytes:
    source = random.Random(0)
    return b"".join(
        source.choices([source.randbytes(source.randint(2, 12)) for _ in range(vocabulary)], k=words)
    )


def probe() -> float:
    """The CPU time of a moment's fixed work. A run repeats it to see whether the host's speed holds."""
    data = _text(2000, 300)
    return min(_cpu_seconds(lambda: zlib.compress(data)) for _ in range(3))


def _compression_rate() -> float:
    """Megabytes a second through LZMA and back, which is what the 7-zip benchmark times."""
    data = _text(150_000, 20_000)
    return len(data) / 1e6 / _cpu_seconds(lambda: lzma.decompress(lzma.compress(data)))


def _multiplication_rate() -> float:
    """GFLOPS in the product of two matrices of 32-bit floats, which is most of a network's work."""
    import numpy as np

    left, right, product = np.random.default_rng(0).random((3, _MATRIX, _MATRIX), dtype=np.float32)
    times = [_cpu_seconds(lambda: np.matmul(left, right, out=product)) for _ in range(15)]
    return 2 * _MATRIX**3 / 1e9 / statistics.median(times)


def cpu_name() -> str:
    with suppress(OSError):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        if names := [line for line in lines if line.startswith(("model name", "Model"))]:
            return names[-1].partition(":")[2].strip()
    return platform.machine()


def _measure() -> Measurement:
    megabytes, gflops, probes = [], [], []
    for _ in range(_ROUNDS):  # In turns, so that all three meet the same moods of the host.
        megabytes.append(_compression_rate())
        gflops.append(_multiplication_rate())
        for _ in range(_PROBES_A_ROUND):
            time.sleep(0.01)
            probes.append(probe())
    return {
        "cpu": cpu_name(),
        "arch": platform.machine(),
        "cores": os.cpu_count() or 1,
        "memory": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        "mips": round(statistics.median(megabytes) * _MIPS_PER_MB, 1),
        "gflops": round(statistics.median(gflops) * _RESNET_SHARE_OF_MATMUL, 2),
        "probe": statistics.median(probes),
    }


if __name__ == "__main__":
    # Before numpy loads: only this thread's time is counted.
    for library in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[library] = "1"
    os.environ.pop("OPENBLAS_CORETYPE", None)  # A model's runtime uses the widest instructions that it finds.
    print(json.dumps(_measure()))
