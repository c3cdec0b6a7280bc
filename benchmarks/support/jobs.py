"""Runs inside a container: times jobs of fixed work, and prints each kind's wall time over its CPU time."""

import hashlib
import json
import random
import statistics
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


def native(rounds: float) -> None:
    """Lets go of Python's lock. It never reads a CPU clock, which would make the kernel check the quota."""
    hashlib.pbkdf2_hmac("sha256", b"key", b"salt", round(rounds))


def interpreted(rounds: float) -> None:
    for _ in range(round(rounds)):
        pass


def timed(work: Callable[[float], None], rounds: float) -> tuple[float, float]:
    cpu, wall = time.thread_time(), time.monotonic()
    work(rounds)
    return time.monotonic() - wall, time.thread_time() - cpu


def main(idle_threads: int) -> None:
    size = idle_threads + 2
    pool, all_started = ThreadPoolExecutor(size), threading.Barrier(size)
    list(pool.map(lambda _: all_started.wait(), range(size)))
    speed = {work: rounds / timed(work, rounds)[1] for work, rounds in ((native, 1e5), (interpreted, 2e6))}

    def ratio(seconds: float, at_once: int = 1, work: Callable[[float], None] = native) -> float:
        time.sleep(random.uniform(0.04, 0.06))
        times = list(pool.map(timed, [work] * at_once, [seconds * speed[work]] * at_once))
        walls, cpus = zip(*times, strict=True)
        return (sum(walls) if work is native else max(walls)) / sum(cpus)

    ratios = {
        "5 ms": statistics.median(ratio(0.005) for _ in range(11)),
        "20 ms": statistics.median(ratio(0.02) for _ in range(9)),
        "1 s": ratio(1),
        "2 parallel": statistics.median(ratio(0.1, 2) for _ in range(3)),
        "2 on the GIL": ratio(0.1, 2, interpreted),
    }
    print(json.dumps(ratios))


if __name__ == "__main__":
    main(int(sys.argv[1]))
