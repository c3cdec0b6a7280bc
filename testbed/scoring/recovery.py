"""How a system meets a fault and leaves it: `time_to_fallback` and `recovery_time`."""

import math
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from testbed.scenario.faults import Fault
from testbed.scenario.quantities import format_duration
from testbed.scoring.measure import Measure, Span, merged, worst
from testbed.scoring.metrics import NO_FALLBACK_RULE
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Recording

ANSWERS_IN_A_ROW = 5
_NO_FAULT = Measure(reason="the condition has no fault")


def span_of(fault: Fault) -> Span:
    return fault.start, math.inf if fault.end is None else fault.end


class Reactions:
    """Measures each fault once, and gives the worst over any set of them."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        condition = recording.condition
        self.has_fallback_rule = any(load.fallback for load in condition.loads)
        self._longest_deadline = max((load.deadline for load in condition.loads), default=0)
        # Faults that overlap or touch are one spell, and recover together.
        spells = merged([span_of(fault) for fault in condition.faults])
        starts = [start for start, _ in spells]
        recoveries = [
            self._recovery(end, next_start)
            for (_, end), next_start in zip(spells, [*starts[1:], math.inf], strict=False)
        ]
        self._recoveries = {f.id: recoveries[bisect_right(starts, f.start) - 1] for f in condition.faults}
        self._fallbacks = {fault.id: self._first_fallback(fault) for fault in condition.faults}

    def outlasts_run(self, fault: Fault) -> bool:
        return self._recoveries[fault.id] is None

    def recovery_time(self, faults: Sequence[Fault]) -> Measure:
        measures = [measure for fault in faults if (measure := self._recoveries[fault.id]) is not None]
        if measures:
            return worst(measures)
        return Measure(reason="a fault was still active when the run ended") if faults else _NO_FAULT

    def time_to_fallback(self, faults: Sequence[Fault]) -> Measure:
        if not self.has_fallback_rule:
            return NO_FALLBACK_RULE
        measures = [measure for fault in faults if (measure := self._fallbacks[fault.id]) is not None]
        if measures:
            return worst(measures)
        return Measure(reason="no request was scheduled during a fault") if faults else _NO_FAULT

    def _recovery(self, clear: float, next_start: float) -> Measure | None:
        """None where the faults never cleared, so that there was nothing to recover from."""
        until = min(next_start, self._recording.horizon)
        if clear >= until:
            return None
        requests = self._recording.between(clear, next_start)
        normal = np.concatenate(([0], np.cumsum(requests["normal"])))
        runs = np.flatnonzero(normal[ANSWERS_IN_A_ROW:] - normal[:-ANSWERS_IN_A_ROW] == ANSWERS_IN_A_ROW)
        if len(runs):
            return Measure(max(0.0, round(float(requests["at"][runs[0]]) - clear, 9)))
        wait = round(until - clear, 9)
        limit = "the next fault" if next_start < self._recording.horizon else "the end"
        stretch = f"the {format_duration(wait)} before {limit}"
        if not len(requests):
            return Measure(reason=f"no request was scheduled in {stretch}")
        few = f", which held only {len(requests)} of the five requests" if len(normal) <= 5 else ""
        return Measure(None, wait, f"no five normal answers in a row in {stretch}{few}")

    def _first_fallback(self, fault: Fault) -> Measure | None:
        """None where no request met the fault. One that was in flight when it began did meet it."""
        start, end = span_of(fault)
        requests = self._recording.between(start - self._longest_deadline, end)
        delays = (requests["at"] + requests["latency"] - start)[requests["outcome"] == Outcome.FALLBACK]
        if (delays >= 0).any():
            return Measure(round(float(delays[delays >= 0].min()), 9))
        if not len(self._recording.between(start, end)):
            return None
        lasted = round(max(0.0, min(end, self._recording.horizon) - start), 9)
        return Measure(None, lasted, f"no right fallback in the {format_duration(lasted)} of {fault.name}")
