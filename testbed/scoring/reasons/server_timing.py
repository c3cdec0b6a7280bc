"""Reads what a service says of its own time, in a `Server-Timing` header."""

import re

from testbed.history.requests import RequestEvent

_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_ENTRY = re.compile(r"\s*([\w.-]{1,40})\s*;(?:.*;)?\s*dur\s*=\s*\"?(\d{1,9}(?:\.\d+)?)", re.IGNORECASE)
_LONGEST_HEADER, _MOST_PARTS = 4096, 16


def timed_parts(request: RequestEvent) -> dict[str, float]:
    """Seconds, by name. Descriptions are left out, as they may hold anything."""
    header = request.get("headers", {}).get("server-timing", "")[:_LONGEST_HEADER]
    header = _QUOTED.sub(lambda text: text[0] if text[0][1:-1].replace(".", "").isdigit() else "", header)
    parts: dict[str, float] = {}
    for entry in header.split(",")[:_MOST_PARTS]:
        if found := _ENTRY.match(entry):
            parts[found[1]] = parts.get(found[1], 0) + float(found[2]) / 1000
    return parts


def part_that_took(request: RequestEvent, seconds: float, calls: list[float]) -> str | None:
    """The narrowest part that accounts for most of some time in the service, and is none of its `calls`."""
    fitting = [
        (took, name)
        for name, took in timed_parts(request).items()
        if 0.6 * seconds <= took <= 1.1 * seconds + 0.05 and name.lower() != "total"
        if not any(abs(took - call) <= 0.02 + 0.02 * took for call in calls)
    ]
    return min(fitting)[1] if fitting else None
