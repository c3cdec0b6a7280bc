"""A service in front of `llm`, with the bug that its argument names, or that bug's mended twin."""

import sys
import time
from urllib.error import HTTPError

from tiny import call, serve

FALLBACK = {"answer": "Paris", "degraded": True}
opened_at = None
hoard = []


def ask(timeout=0.5):
    return call("http://llm:8000/ask", timeout=timeout)


def falling_back(attempt):
    try:
        return attempt()
    except OSError:
        return FALLBACK


def retrying(waits):
    for wait in waits:
        try:
            return ask()
        except OSError as error:
            time.sleep(wait(error) if callable(wait) else wait)
    return falling_back(ask)


def advised(error):
    return float(error.headers["Retry-After"]) if isinstance(error, HTTPError) else 0


def breaker(stays_open):
    global opened_at
    if opened_at is not None and time.monotonic() - opened_at < stays_open:
        return FALLBACK
    reply = falling_back(ask)
    opened_at = time.monotonic() if reply is FALLBACK else None
    return reply


def hoarding(reply):
    if reply is FALLBACK:
        hoard.append(b"x" * 2**20)
    return reply


def unmarked():
    reply = falling_back(ask)
    return call("http://spare:8000/ask") if reply is FALLBACK else reply


BEHAVIOURS = {
    "mended": lambda: falling_back(ask),
    "no_timeout": lambda: ask(None),
    "no_backoff": lambda: retrying([0] * 4),
    "backoff": lambda: retrying([0.3, 0.6]),
    "honours_advice": lambda: retrying([advised]),
    "empty_200": lambda: {"answer": ""} if (reply := falling_back(ask)) is FALLBACK else reply,
    "closes": lambda: breaker(0.5),
    "hoards_and_never_closes": lambda: hoarding(breaker(10**6)),
    "unmarked": unmarked,
}

serve(lambda path, body: BEHAVIOURS[sys.argv[1]]())
