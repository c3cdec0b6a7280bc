"""A service on threads, with a new connection for each call. Its argument says, in JSON, what it does.

`do` is a list of actions for each request, and `always` one that is repeated with no request.
"""

import json
import mmap
import socket
import sys
import threading
import time
import urllib.request
from contextlib import nullcontext, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer, ThreadingHTTPServer
from itertools import count

PLAN = json.loads(sys.argv[1])
NUMBERS, FIRST = count(1), []
WORKERS = threading.Semaphore(PLAN["workers"]) if "workers" in PLAN else nullcontext()
HOARD = []


def sleep(seconds):
    time.sleep(seconds)


def compute(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        sum(range(2000))


def call(url, size=0, timeout=30, tries=1, pause=0):
    for left in reversed(range(tries)):
        try:
            return urllib.request.urlopen(url, b"x" * size, timeout).read()
        except OSError:
            if not left:
                raise
            time.sleep(pause)
    return None


def call_and_leave(url):
    threading.Thread(target=call, args=[url]).start()


def look_up(name):
    with suppress(OSError):
        socket.gethostbyname(name)


def scan(path):
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        sum(mapped[at] for at in range(0, len(mapped), 4096))


def hoard(size):
    HOARD.append(b"x" * size)


def fail():
    raise OSError


def act(actions, number):
    """An action may be only for `every` so many requests, or `after` so many seconds of the load."""
    for name, *arguments in actions:
        keys = dict(arguments.pop()) if arguments and isinstance(arguments[-1], dict) else {}
        every, after = keys.pop("every", 1), keys.pop("after", 0)
        if number % every == 0 and (not after or time.monotonic() - FIRST[0] >= after):
            globals()[name](*arguments, **keys)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        FIRST.append(time.monotonic())
        status, body = 200, b"x" * PLAN.get("reply", 2)
        try:
            with WORKERS:
                act(PLAN.get("do", []), next(NUMBERS))
        except OSError:
            status = 500
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST


def keep_acting():
    while True:
        with suppress(OSError):
            act(PLAN["always"], 0)
        time.sleep(0.001)


if "always" in PLAN:
    threading.Thread(target=keep_acting, daemon=True).start()
ThreadingHTTPServer.request_queue_size = 512
(HTTPServer if PLAN.get("one_thread") else ThreadingHTTPServer)(("0.0.0.0", 8000), Handler).serve_forever()
