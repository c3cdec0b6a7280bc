"""Multiplies matrices, hashes, or hashes on four threads; and tells its wall time over its CPU time."""

import hashlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

from tiny import serve

os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy as np

MATRIX, POOL = np.ones((256, 256), np.float32), ThreadPoolExecutor(4)


def cpu_spent_on(work):
    began = time.thread_time()
    while time.thread_time() < began + 0.03:
        work()
    return time.thread_time() - began


def slowdown(work, threads=0):
    """Of the whole job, as the kernel may let one thread finish before another has begun."""
    began = time.monotonic()
    cpu = mean(POOL.map(cpu_spent_on, [work] * threads)) if threads else cpu_spent_on(work)
    return (time.monotonic() - began) / cpu


def hash_once():
    hashlib.pbkdf2_hmac("sha256", b"key", b"salt", 20_000)


ROUTES = {
    "/multiply": lambda: slowdown(lambda: MATRIX @ MATRIX),
    "/count": lambda: slowdown(lambda: sum(range(1000))),
    "/four": lambda: slowdown(hash_once, threads=4),
}
serve(lambda path, body: {"slowdown": ROUTES[path]()})
