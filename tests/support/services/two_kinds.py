"""Multiplies matrices, hashes, or hashes on four threads; and tells its wall time over its CPU time."""

import hashlib
import os
import time
from concurrent.futures import ThreadPoolExecutor

from tiny import serve

os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy as np

MATRIX, POOL = np.ones((256, 256), np.float32), ThreadPoolExecutor(4)


def slowdown(work):
    wall, cpu = time.monotonic(), time.thread_time()
    while time.thread_time() < cpu + 0.03:
        work()
    return (time.monotonic() - wall) / (time.thread_time() - cpu)


def hash_once():
    hashlib.pbkdf2_hmac("sha256", b"key", b"salt", 20_000)


ROUTES = {
    "/multiply": lambda: slowdown(lambda: MATRIX @ MATRIX),
    "/count": lambda: slowdown(lambda: sum(range(1000))),
    "/four": lambda: min(POOL.map(slowdown, [hash_once] * 4)),
}
serve(lambda path, body: {"slowdown": ROUTES[path]()})
