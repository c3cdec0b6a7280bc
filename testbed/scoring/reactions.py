"""Measures the reaction to each fault once, and gives the worst over any set of them."""

from collections.abc import Iterator, Sequence

from testbed.faults.occurrence import Fault
from testbed.scoring.fallback_time import time_to_fallback
from testbed.scoring.measure import Measure, worst
from testbed.scoring.metrics import NO_FALLBACK_RULE
from testbed.scoring.recording import Recording
from testbed.scoring.recovery import Recoveries
from testbed.scoring.remark import some_of
from testbed.scoring.senders import sender_name
from testbed.scoring.windows import copy_hit
from testbed.spec.quantities import format_duration

_NO_FAULT = Measure(reason="the condition has no fault")


class Reactions:
    def __init__(self, recording: Recording) -> None:
        self._condition = condition = recording.condition
        self.has_fallback_rule = any(load.fallback for load in condition.loads)
        recoveries = Recoveries(recording)
        self._recoveries = {fault.id: recoveries.after(fault) for fault in condition.faults}
        self._unconfirmed = sorted(recoveries.unconfirmed)
        self._fallbacks = {fault.id: time_to_fallback(recording, fault) for fault in condition.faults}

    def recovery_time(self, faults: Sequence[Fault]) -> Measure:
        measures = [(f, measure) for f in faults if (measure := self._recoveries[f.id]) is not None]
        if not measures:
            return Measure(reason="a fault was still active when the run ended") if faults else _NO_FAULT
        # One quiet phone does not hide what the others showed.
        told = [m for f, m in measures if m.value is not None or m.at_least or not self._hits_a_copy(f)]
        return worst(told or [measure for _, measure in measures])

    def time_to_fallback(self, faults: Sequence[Fault]) -> Measure:
        if not self.has_fallback_rule:
            return NO_FALLBACK_RULE
        measures = [measure for fault in faults if (measure := self._fallbacks[fault.id]) is not None]
        if measures:
            return worst(measures)
        return Measure(reason="no request was scheduled during a fault") if faults else _NO_FAULT

    def _hits_a_copy(self, fault: Fault) -> bool:
        return copy_hit(self._condition, fault) is not None

    def notes(self) -> Iterator[str]:
        """What the two times leave out, or say only roughly."""
        faults = self._condition.faults
        recovery = self.recovery_time(faults)
        measures = {"recovery_time": recovery, "time_to_fallback": self.time_to_fallback(faults)}
        for metric, measure in measures.items():
            if measure.value is not None and measure.low is not None:
                yield f"{metric} may be as short as {format_duration(measure.low)}: requests were far apart"
        if recovery.value is None:
            return
        for fault in faults:
            if (after := self._recoveries[fault.id]) is None:
                yield f"recovery_time leaves out {fault.name} where the run ended before faults cleared"
            elif after.value is None:
                yield f"recovery_time leaves out {fault.name} where too few requests followed it"
        if names := [name for sender in self._unconfirmed if (name := sender_name(self._condition, sender))]:
            yield f"too few requests followed a fault to confirm the recovery of {some_of(names)}"
