"""Stays on its fallback for as many seconds as its argument says, after `llm` can be reached again."""

import socket
import sys
import threading
import time

from tiny import serve

normal_from = 0.0


def probe():
    global normal_from
    address = socket.gethostbyname("llm")
    while True:
        try:
            socket.create_connection((address, 8000), timeout=0.1).close()
            normal_from = min(normal_from, time.monotonic() + float(sys.argv[1]))
        except TimeoutError:
            normal_from = float("inf")
        except OSError:
            pass  # It has not started yet.
        time.sleep(0.02)


threading.Thread(target=probe, daemon=True).start()
serve(lambda path, body: {"answer": "Paris", "degraded": time.monotonic() < normal_from})
