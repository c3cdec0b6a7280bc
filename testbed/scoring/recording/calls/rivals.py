"""A call to a standby is no fallback where another dependency gave the answer all the same."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from testbed.scoring.recording.calls.attribution import Caused
from testbed.scoring.recording.calls.edges import Ended, Flags, has_failed
from testbed.scoring.recording.calls.in_flight import SLACK
from testbed.scoring.recording.calls.matching import Matcher
from testbed.scoring.recording.tables import Table

_NEARLY_ALL, _FEWEST = 0.8, 3
_ONE_MORE = 0.5  # Calls a request, above the usual.


def is_answered(calls: Table) -> Flags:
    return np.asarray(~has_failed(calls) & (calls["status"] != Ended.CONNECTED) & (calls["status"] < 400))


class Routine(NamedTuple):
    """What follows from the calls that the normal path itself makes to the standby."""

    calls: Flags  # They serve nobody.
    answered: Flags  # Requests that took the normal path to its end.
    is_unclear: bool = False  # The others made only its first step, so a cache may have served them.


class _Habit(NamedTuple):
    """One kind of answered call, before the first fault. Medians forgive a few wrong owners."""

    caused: Caused
    calls: Flags  # In the whole run.
    usual: int
    begins: float  # Before its request's end.
    ends: float


class Rivals:
    """The other services that a standby's caller asks."""

    def __init__(self, others: Sequence[Caused], table: Table, calm_until: float) -> None:
        self._others, self._request_ends = others, table["at"] + table["latency"]
        self._is_calm = self._request_ends < calm_until
        starts, ends = np.full(len(table), np.inf), np.full(len(table), -np.inf)
        for caused in others:
            is_known = (caused.owners >= 0) & ~caused.in_doubt & is_answered(caused.calls)
            is_known &= caused.calls["end"] <= self._request_ends[caused.owners] + SLACK
            calls, owners = caused.calls[is_known], caused.owners[is_known]
            np.maximum.at(ends, owners, calls["end"])
            is_last = calls["end"] == ends[owners]
            starts[owners[is_last]] = calls["start"][is_last]
        self._last_calls = list(zip(starts.tolist(), ends.tolist(), strict=True))

    def outlasted(self, request: int, t: float) -> bool:
        """Whether it was then waiting for another's answer, and got that."""
        start, end = self._last_calls[request]
        return bool(start < t < end)

    def routine(self, standby: Caused) -> Routine:
        none = Routine(np.zeros(len(standby.calls), bool), np.zeros(len(self._is_calm), bool))
        rivals = [habit for caused in self._others for habit in self._habits(caused)]
        pairs = [
            (own, rival)
            for own in self._habits(standby)
            for rival in rivals
            if rival.ends < own.ends and own.usual >= _NEARLY_ALL * min(rival.usual, self._is_calm.sum())
        ]
        if not pairs:
            return none
        calls = np.any([own.calls for own, _ in pairs], axis=0)
        if (is_answered(standby.calls) & ~calls & (standby.owners >= 0)).any():  # It falls back another way.
            return none._replace(calls=calls)
        own, rival = min(pairs, key=lambda pair: pair[1].calls.sum())  # Not one that follows any answer.
        answered = self._answered_by(rival)
        usual = own.usual / self._is_calm.sum()
        extra = (own.calls & (standby.owners >= 0)).sum() - usual * len(answered)
        is_a_step = rival.begins <= own.ends
        return Routine(none.calls, answered, is_a_step and extra < _ONE_MORE * (~answered).sum())

    def _habits(self, caused: Caused) -> Iterator[_Habit]:
        calls, is_calm = caused.calls, (caused.owners >= 0) & self._is_calm[caused.owners]
        for kind in np.unique(calls["kind"][is_calm]).tolist():
            own = is_answered(calls) & (calls["kind"] == kind)
            if (usual := own & is_calm).sum() >= _FEWEST:
                ends = self._request_ends[caused.owners[usual]]
                leads = (float(np.median(ends - calls[edge][usual])) for edge in ("start", "end"))
                yield _Habit(caused, own, int(usual.sum()), *leads)

    def _answered_by(self, rival: _Habit) -> Flags:
        caused, answered = rival.caused, np.zeros(len(self._is_calm), bool)
        is_traced = caused.in_flight.traced(caused.calls) >= 0
        in_time = caused.calls["end"] <= self._request_ends[caused.owners] + SLACK
        matched = Matcher(caused, lambda *_: False).match(caused.calls[rival.calls & ~is_traced])
        served = np.array([*caused.owners[rival.calls & is_traced & in_time], *matched], np.intp)
        answered[served[served >= 0]] = True
        return answered
