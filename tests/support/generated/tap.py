"""The history's account of what the simulated tap saw."""

from collections import defaultdict


def call_events(sightings, zero):
    times, failures, used = defaultdict(list), defaultdict(list), set()
    for seen in sightings:
        t = round(zero + seen.t, 5)
        if seen.what == "connect" or (seen.what == "request" and seen.message and seen.connection in used):
            times[seen.service].append(t)
        if seen.what == "request":
            used.add(seen.connection)
        elif seen.what == "reset" or (seen.what == "reply" and seen.message and seen.message["status"] > 400):
            failures[seen.service].append((t, seen.message["status"] if seen.message else 0))
    event = {"type": "calls", "caller": "app"}
    return [
        event | {"t": own[-1], "service": name, "times": own, "failures": failures[name]}
        for name, own in times.items()
    ]
