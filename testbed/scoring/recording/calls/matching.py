"""Pairs answers with the requests that they served, by when each ended."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from testbed.scoring.recording.calls.attribution import Caused
from testbed.scoring.recording.calls.in_flight import AT_ONCE, SLACK
from testbed.scoring.recording.tables import Table

_LOOKED_AT = 256
_MOSTLY = 0.8


class Matcher:
    """Gives each of a service's answers to the request that waited for all of it, and ended soonest after."""

    def __init__(self, caused: Caused, is_excluded: Callable[[int, float], object]) -> None:
        """`is_excluded` takes a request and the time of an answer."""
        in_flight, self._is_excluded = caused.in_flight, is_excluded
        order = np.argsort(in_flight.end, kind="stable")
        self._starts, self._ends, self._positions = (
            column[order].tolist() for column in (in_flight.start, in_flight.end, in_flight.position)
        )
        self._kinds: dict[int, set[float]] = {}  # Of the calls that each request has been given.
        self.uncertain = 0

    def match(self, calls: Table) -> list[int]:
        loose = []
        ordered = calls[np.argsort(calls["end"], kind="stable")][["start", "end", "kind"]].tolist()
        for start, end, kind in ordered:
            tied = [r for r in self._waiting(start, end, AT_ONCE) if r not in self._kinds]
            if tied:
                self._kinds[min(tied, key=lambda r: self._ends[r] < end)] = {kind}
            else:
                loose.append((start, end, kind))
        # Where each request makes several calls, an earlier one ends just as a later one begins.
        later = np.sort(calls["start"])
        is_followed = [bisect_left(later, end + AT_ONCE) > bisect_left(later, end) for _, end, _ in loose]
        takes_steps = sum(is_followed) > max(2, _MOSTLY * len(loose))
        for start, end, kind in loose:
            self._place(self._waiting(start, end, np.inf), kind, takes_steps and len(loose) < len(ordered))
        return [self._positions[request] for request in self._kinds]

    def _place(self, waiting: list[int], kind: float, takes_steps: bool) -> None:
        """It is another step of a request that has had an answer, or else a new one's."""
        if known := [r for r in waiting if r in self._kinds and (takes_steps or kind not in self._kinds[r])]:
            self._kinds[known[0]].add(kind)
        elif new := [r for r in waiting if r not in self._kinds]:
            self._kinds[new[0]] = {kind}
            self.uncertain += len(new) > 1

    def _waiting(self, start: float, end: float, within: float) -> list[int]:
        first = bisect_left(self._ends, max(start, end - SLACK))
        last = min(bisect_left(self._ends, end + within), first + _LOOKED_AT)
        waiting = (request for request in range(first, last) if self._starts[request] <= start)
        return [request for request in waiting if not self._is_excluded(self._positions[request], end)]
