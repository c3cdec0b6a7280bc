"""Takes 200 ms for each request, one after another, whether or not its user still waits."""

import time
from concurrent.futures import ThreadPoolExecutor

from tiny import serve

worker = ThreadPoolExecutor(1)


def respond(path, body):
    worker.submit(time.sleep, 0.2).result()
    return {"answer": "Paris"}


serve(respond)
