"""Under `fallback: {service: NAME}`, finds the requests that NAME served."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from testbed.plan import Condition
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording.calls.attribution import Calls, Caused
from testbed.scoring.recording.calls.edges import Ended, Flags, has_failed
from testbed.scoring.recording.calls.in_flight import AT_ONCE, SLACK
from testbed.scoring.recording.requests import Requests
from testbed.scoring.recording.tables import Table

_LOOKED_AT = 256
_MOSTLY = 0.8


@dataclass(frozen=True)
class UnmarkedFallbacks:
    services: list[str]
    uncertain: int  # Calls that any of several requests may have made.


def infer_fallbacks(condition: Condition, requests: Requests, calls: Calls) -> UnmarkedFallbacks:
    """Changes the requests' outcomes in place."""
    table, uncertain = requests.table, 0
    is_unmarked = np.isin(table["outcome"], (Outcome.OK, Outcome.WRONG)) & ~table["marked"]
    for name in condition.standbys:
        loads = [i for i, load in enumerate(condition.loads) if any(m.service == name for m in load.fallback)]
        is_eligible = is_unmarked & np.isin(table["load"], loads)
        for caused in calls.edges:
            if caused.edge.service in condition.services_named(name):
                uncertain += _credit(caused, table, is_eligible)
        table["standby_in_doubt"] |= is_eligible & (requests.at + table["latency"] > calls.watched_until)
    if condition.standbys:
        table["standby_in_doubt"] &= ~table["by_standby"]
        # `marked` stays false: nothing told the user, so a wrong one is still a silent failure.
        table["outcome"][table["by_standby"] & (table["outcome"] == Outcome.OK)] = Outcome.FALLBACK
        table["normal"][table["by_standby"]] = False
    return UnmarkedFallbacks(condition.standbys, uncertain)


def _credit(caused: Caused, table: Table, is_eligible: Flags) -> int:
    calls, status = caused.calls, caused.calls["status"]
    has_served = ~has_failed(calls) & (status != Ended.CONNECTED) & (status < 400)
    is_traced = caused.in_flight.traced(calls) >= 0
    traced = caused.owners[has_served & is_traced]
    in_time = calls["end"][has_served & is_traced] <= table["at"][traced] + table["latency"][traced] + SLACK
    table["by_standby"][traced[in_time & is_eligible[traced]]] = True

    matcher, rest = _Matcher(caused), has_served & ~is_traced
    for column, chosen in (("by_standby", ~caused.in_doubt), ("standby_in_doubt", caused.in_doubt)):
        served = np.array(matcher.match(calls[rest & chosen]), np.intp)
        table[column][served[served >= 0]] |= is_eligible[served[served >= 0]]
    return matcher.uncertain


class _Matcher:
    """Gives each of a standby's answers to the request that waited for all of it, and ended soonest after."""

    def __init__(self, caused: Caused) -> None:
        in_flight = caused.in_flight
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
        """It is another step of a request that is known to have fallen back, or else a new one's."""
        if known := [r for r in waiting if r in self._kinds and (takes_steps or kind not in self._kinds[r])]:
            self._kinds[known[0]].add(kind)
        elif new := [r for r in waiting if r not in self._kinds]:
            self._kinds[new[0]] = {kind}
            self.uncertain += len(new) > 1

    def _waiting(self, start: float, end: float, within: float) -> list[int]:
        first = bisect_left(self._ends, max(start, end - SLACK))
        last = min(bisect_left(self._ends, end + within), first + _LOOKED_AT)
        return [request for request in range(first, last) if self._starts[request] <= start]
