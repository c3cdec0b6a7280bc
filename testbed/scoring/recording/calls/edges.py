"""Reads the calls from each service to each other into a table. A lookup that failed is a call too."""

import math
from array import array
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum
from typing import cast

import numpy as np
from numpy.typing import NDArray

from testbed.history.calls import CallsEvent, UnwatchedEvent
from testbed.history.format_1 import CallTimesEvent, upgrade_calls
from testbed.history.names import LookupsEvent
from testbed.scoring.recording.tables import Table

Flags = NDArray[np.bool_]
Positions = NDArray[np.intp]

UNSEEN = 0  # The kind of a call that failed before it could be seen what it asked.
# `lookup` is the time that its lookup took. The rest are as in a Call, from the lookup's end, or else NaN.
_DETAILS = ("lookup", "connected", "delivered", "replied", "unfinished", "sent", "received")
_LAYOUT = np.dtype(
    [(name, "f8") for name in ("start", "end", "status", "kind", "trace", "connects", *_DETAILS)]
)
_NO_DETAILS = [math.nan] * (len(_DETAILS) - 1)
_CONNECTS_WITHIN = 0.1  # Of its lookup's end.
_LOGGED_LATE = 0.02
_SENT_AGAIN = 1.0  # A lookup that took so long, and led to no call, had been given up.


class Ended(IntEnum):
    """A call's `status`, where HTTP gave it none."""

    RESET = 0
    CLOSED = -1
    ABANDONED = -2
    NO_ADDRESS = -3
    ANSWERED = 1
    CONNECTED = 2
    UNKNOWN = 3


@dataclass(frozen=True, eq=False)
class Edge:
    """From one copy of a service to one copy of another."""

    caller: str
    service: str
    calls: Table  # In order of `start`. `trace` is -1 with none.
    routes: list[str]  # By `kind`: calls of one kind ask the same of the same port. Empty if unreadable.
    hung_lookups: list[tuple[float, float]]


def has_failed(calls: Table) -> Flags:
    status = calls["status"]
    return np.asarray((status <= Ended.RESET) | (status == 429) | (status >= 500))


class EdgeReader:
    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], array[float]] = defaultdict(lambda: array("d"))
        self._kinds: dict[tuple[str, str], dict[object, tuple[int, str]]] = defaultdict(dict)
        self._lookups: dict[tuple[str, str], list[tuple[float, float, bool]]] = defaultdict(list)
        self._of_format_1: list[CallTimesEvent] = []
        self.watched_until, self.why_unwatched = math.inf, ""

    def add(self, event: CallsEvent | CallTimesEvent | LookupsEvent | UnwatchedEvent) -> None:
        if event["type"] == "unwatched":
            self.watched_until, self.why_unwatched = event["t"], event["detail"]
        elif event["type"] == "lookups":
            if event["service"] not in (None, event["caller"]):
                lookups = [(t + took, t, how == "found") for t, took, how in event["lookups"]]
                self._lookups[event["caller"], str(event["service"])] += lookups
        elif "times" in event:
            self._of_format_1.append(cast(CallTimesEvent, event))
        else:
            self._add_calls(event)

    def _add_calls(self, event: CallsEvent) -> None:
        edge = event["caller"], event["service"]
        kinds, routes = self._kinds[edge], event["routes"]
        for start, end, ending, place, trace, connects, *more in event["calls"]:
            status, kind = ending if isinstance(ending, int) else Ended[ending.upper()], UNSEEN
            if place is not None or status in (Ended.ANSWERED, Ended.CONNECTED):
                route = "" if place is None else routes[place]
                kind, _ = kinds.setdefault((event["port"], route or status), (len(kinds) + 1, route))
            details = [math.nan if value is None else value for value in more] + _NO_DETAILS[len(more) :]
            self._rows[edge] += array(
                "d", (start, end, status, kind, -1 if trace is None else trace, connects, 0, *details)
            )

    def finish(self, zero: float) -> list[Edge]:
        for event in upgrade_calls(self._of_format_1):
            self._add_calls(event)
        edges = []
        for edge in sorted(self._rows.keys() | self._lookups.keys()):
            calls = _with_lookups(_in_order(np.frombuffer(self._rows[edge], _LAYOUT)), self._lookups[edge])
            calls["start"] -= zero
            calls["end"] -= zero
            routes = ["", *(route for _, route in self._kinds[edge].values())]
            hung = [(a - zero, b - zero) for b, a, _ in self._lookups[edge] if b - a >= _SENT_AGAIN]
            if len(calls):
                edges.append(Edge(*edge, calls, routes, hung))
        return edges


def _in_order(calls: Table) -> Table:
    return calls[np.argsort(calls["start"], kind="stable")]


def _with_lookups(calls: Table, lookups: list[tuple[float, float, bool]]) -> Table:
    """A call begins with its lookup. How long a caller waited for one that failed cannot be seen."""
    connecting = np.flatnonzero(calls["connects"])
    starts, following, failed = calls["start"][connecting].tolist(), 0, []
    for end, start, is_found in sorted(lookups):
        following = max(following, bisect_left(starts, max(start, end - _LOGGED_LATE)))
        if is_found and following < len(starts) and starts[following] < end + _CONNECTS_WITHIN:
            calls["start"][connecting[following]] = start
            calls["lookup"][connecting[following]] = starts[following] - start
            following += 1
        elif not is_found or end - start >= _SENT_AGAIN:
            waited = end if end - start < _SENT_AGAIN else start
            failed.append((start, waited, Ended.NO_ADDRESS, UNSEEN, -1, 1, end - start, *_NO_DETAILS))
    return _in_order(np.concatenate([calls, np.array(failed, _LAYOUT)]))
