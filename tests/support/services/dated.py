"""Says when it thinks it started, how long a wait of 200 ms took, and what came of a call over HTTPS."""

import multiprocessing
import time
from urllib.request import urlopen

from tiny import serve

BOOTED = time.time()


def respond(path, body):
    began = time.monotonic()
    multiprocessing.Semaphore(0).acquire(timeout=0.2)  # The kernel is given a date to wait until.
    waited = time.monotonic() - began
    try:
        call = urlopen("https://api.llm.example/", timeout=20).status
    except OSError as error:
        call = str(error)
    return {"booted": BOOTED, "now": time.time(), "waited": waited, "call": call}


serve(respond)
