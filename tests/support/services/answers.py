"""Gives whichever outcome a request's `kind` asks for, and by default a right answer."""

import time

from tiny import serve

REPLIES = {
    "ok": {"answer": "Paris"},
    "fallback": {"answer": "Paris", "degraded": True},
    "declined": (503, {}),
    "wrong": {"answer": "Lyon"},
    "error": None,
}


def respond(path, body):
    kind = (body or {}).get("kind", "ok")
    if kind == "timeout":
        time.sleep(60)
    return REPLIES[kind]


print("answering")
serve(respond)
