"""Keeps answers in memory for a moment."""

import time

from wire import Message, Reply, serve

KEEP_SECONDS = 1.0
entries: dict[str, tuple[float, str]] = {}


def get(message: Message) -> Reply:
    expires, value = entries.get(message["key"], (0, None))
    return 200, {"value": value if time.monotonic() < expires else None}


def put(message: Message) -> Reply:
    entries[message["key"]] = time.monotonic() + KEEP_SECONDS, message["value"]
    return 200, {}


serve({"/get": get, "/put": put})
