"""When the requests that may have caused a service's calls were in flight."""

from functools import cached_property

import numpy as np

from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording.calls.edges import Flags, Positions
from testbed.scoring.recording.requests import Requests
from testbed.scoring.recording.tables import Table, Times

AT_ONCE = 0.03
SLACK = 0.02  # A service may answer just before it hangs up on its own call.
LINGERS = 2.0  # For so long, a system may be thought to go on working for a request that timed out.
_SAME_OFFSET = 0.005


class InFlight:
    """In order of `start`. A request for nobody comes first, so that every time has one before it."""

    def __init__(self, requests: Requests, chosen: Positions) -> None:
        table, unscored = requests.table[chosen], [(-1e9, -1e9), *sorted(requests.warm_up)]
        starts, ends = np.transpose(unscored)
        none = np.full(len(unscored), -1)
        self.position = np.concatenate([none, chosen])  # Among the scored requests; -1 in the warm-up.
        self.start = np.concatenate([starts, table["at"]])
        self.sent = np.concatenate([starts, table["at"] + table["lag"]])
        self.end = np.concatenate([ends, table["at"] + table["latency"]])
        self.timed_out = np.concatenate([none > 0, table["outcome"] == Outcome.TIMEOUT])
        self._trace = np.concatenate([none, table["trace"]])
        self.are_all_traced = bool((table["trace"] >= 0).all())
        self._worked_until = np.maximum.accumulate(self.end + LINGERS * self.timed_out)

    def latest(self, times: Times) -> Positions:
        """The last request to have been sent by each time."""
        return np.searchsorted(self.start, times, side="right") - 1

    def is_idle(self, times: Times) -> Flags:
        return np.asarray(times > self._worked_until[self.latest(times)] + 2 * AT_ONCE)

    def holds(self, calls: Table, slack: float = SLACK) -> Flags:
        """Whether some request was waiting from each call's start to its end."""
        return np.asarray(calls["end"] <= self._worked_until[self.latest(calls["start"])] + slack)

    def idle_time(self, start: float, end: float) -> float:
        begins = np.clip(self._worked_until + 2 * AT_ONCE, start, end)
        return float(np.maximum(0, np.clip([*self.start[1:], end], start, end) - begins).sum())

    @cached_property
    def _by_trace(self) -> dict[int, int]:
        return {trace: index for index, trace in enumerate(self._trace.tolist()) if trace >= 0}

    def traced(self, calls: Table) -> Positions:
        """The request whose `traceparent` each call passed on, or else -1."""
        owners = np.full(len(calls), -1)
        if len(marked := np.flatnonzero(calls["trace"] >= 0)):
            owners[marked] = [self._by_trace.get(trace, -1) for trace in calls["trace"][marked].tolist()]
        return owners

    def is_in_step(self, times: Times) -> Flags:
        """Of times in order, those at once after a request, or as long after it as for its neighbours."""
        latest = self.latest(times)
        offsets, is_echoed = times - self.sent[latest], np.ones(len(times), bool)
        for neighbour in (np.maximum(latest - 1, 0), np.minimum(latest + 1, len(self.sent) - 1)):
            due = self.sent[neighbour] + offsets
            is_echoed &= (
                np.diff(np.searchsorted(times, [due - _SAME_OFFSET, due + _SAME_OFFSET]), axis=0)[0] > 0
            )
        return np.asarray(is_echoed | (offsets < AT_ONCE / 2))
