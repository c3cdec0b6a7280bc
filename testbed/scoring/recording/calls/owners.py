"""Gives each call to the request that most likely caused it, by their times."""

from heapq import heappop, heappush
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from testbed.scoring.recording.calls.backoff import retries_at_once
from testbed.scoring.recording.calls.edges import Ended, Flags, Positions, has_failed
from testbed.scoring.recording.calls.in_flight import AT_ONCE, LINGERS, SLACK, InFlight
from testbed.scoring.recording.calls.rhythm import END_BLUR
from testbed.scoring.recording.tables import Table

_LOOKED_AT = 8  # Of the requests that have waited longest, and of those that have waited least.
_FIRST_CALL, _LAST_CALL = 1.5, 1.25  # How strongly each ties a call to a request. A prompt retry is 1.
_OVERLAP = 0.005  # A retry may begin just before the call that it replaces is closed.


class Owners(NamedTuple):
    requests: Positions
    is_tied: Flags  # To its request, by a trace, by beginning with it, or by both of its ends.
    is_left_over: Flags  # No request was free to have made it: it ran beside another call, or outlived them.


def find_owners(calls: Table, in_flight: InFlight) -> Owners:
    traced = in_flight.traced(calls)
    if (traced >= 0).all():
        return Owners(traced, traced >= 0, traced < 0)
    owners, is_tied = traced.copy(), traced >= 0
    candidates, latest = (
        _Candidates(in_flight, retries_at_once(calls, in_flight)),
        in_flight.latest(calls["start"]),
    )
    blurs = END_BLUR * (calls["status"] == Ended.ABANDONED)
    columns = (calls["start"], calls["end"], blurs, has_failed(calls), traced, latest)
    for call, (start, end, blur, failed, known, newest) in enumerate(
        zip(*(c.tolist() for c in columns), strict=True)
    ):
        candidates.advance(start, newest)
        owner, ties = (known, 1) if known >= 0 else candidates.likeliest(start, end + blur / 2, blur)
        if owner >= 0:
            candidates.occupy(owner, end, blur, failed)
        owners[call], is_tied[call] = owner, ties >= _FIRST_CALL
    return Owners(np.where(owners >= 0, owners, latest), is_tied, owners < 0)


class _Candidates:
    """The requests in flight that are not waiting for a call, each with the time since when."""

    def __init__(self, in_flight: InFlight, has_no_backoff: bool) -> None:
        self._has_no_backoff = has_no_backoff
        self._sent, self._ends = in_flight.sent.tolist(), in_flight.end.tolist()
        self._timed_out = in_flight.timed_out.tolist()
        self._expiry = (in_flight.end + LINGERS * in_flight.timed_out).tolist()
        self._in_need: dict[int, float] = {}  # It has made no call, or its last one failed.
        self._satisfied: dict[int, float] = {}
        self._occupied: list[tuple[float, int, float, bool]] = []
        self._expiring: list[tuple[float, int]] = []
        self._next = 1

    def advance(self, t: float, newest: int) -> None:
        while self._occupied and self._occupied[0][0] <= t + _OVERLAP:
            end, request, blur, failed = heappop(self._occupied)
            if failed and self._timed_out[request]:
                self._expiry[request] = max(self._expiry[request], end + LINGERS)
            self._add(self._in_need if failed else self._satisfied, request, end + blur)
        for request in range(self._next, newest + 1):
            self._add(self._in_need, request, self._sent[request])
        self._next = max(self._next, newest + 1)
        while self._expiring and self._expiring[0][0] < t:
            if self._expiry[request := heappop(self._expiring)[1]] < t:
                self._remove(request)

    def likeliest(self, start: float, end: float, blur: float) -> tuple[int, float]:
        """A request, or -1; and how strongly the call's two ends tie it to that."""
        ranked = [(0.0, True, True, np.inf, -1)]
        for group in (self._in_need, self._satisfied):
            for request in chain(islice(group, _LOOKED_AT), islice(reversed(group), _LOOKED_AT)):
                left, since = self._ends[request] - end, group[request]
                if left >= -SLACK - blur / 2 or self._timed_out[request]:
                    is_prompt = self._has_no_backoff or group is self._satisfied
                    opens = (start - since <= AT_ONCE) * (
                        _FIRST_CALL if since == self._sent[request] else is_prompt
                    )
                    closes = left <= AT_ONCE + blur / 2 and not self._timed_out[request]
                    ties = opens + _LAST_CALL * closes
                    ranked.append(
                        (-ties, self._ends[request] < start, group is self._satisfied, since, request)
                    )
        best = min(ranked)
        return best[-1], -best[0]

    def occupy(self, request: int, end: float, blur: float, failed: bool) -> None:
        self._remove(request)
        heappush(self._occupied, (end, request, blur, failed))

    def _add(self, group: dict[int, float], request: int, since: float) -> None:
        group[request] = since
        heappush(self._expiring, (self._expiry[request], request))

    def _remove(self, request: int) -> None:
        self._in_need.pop(request, None)
        self._satisfied.pop(request, None)
