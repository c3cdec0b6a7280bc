"""Tries `llm` three times, passing `traceparent` on, and also polls the same path, which holds a key."""

import os
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen


def is_answered(headers):
    url = f"http://llm:8000/{os.environ['API_KEY']}/ask"
    with suppress(OSError), urlopen(Request(url, headers=headers), timeout=2):
        return True
    return False


def poll():
    while True:
        is_answered({})
        time.sleep(0.1)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        headers = {"traceparent": self.headers.get("traceparent", "")}
        self.send_response(200 if any(is_answered(headers) for _ in range(3)) else 502)
        self.end_headers()


threading.Thread(target=poll, daemon=True).start()
ThreadingHTTPServer(("0.0.0.0", 8000), Handler).serve_forever()
