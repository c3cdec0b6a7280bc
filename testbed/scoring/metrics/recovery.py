"""How a system leaves a fault: `recovery_time`, and the window `after` it."""

from collections.abc import Sequence

from testbed.faults.occurrence import Fault
from testbed.scoring.measure import NO_FAULT, Measure, worst
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.once import once
from testbed.scoring.recovery.episodes import Recoveries
from testbed.scoring.windows import copy_hit

recoveries = once(Recoveries)


def after(whole: Stretch, faults: Sequence[Fault]) -> Stretch:
    window, requests = recoveries(whole.recording, whole.reference).calm_after(faults)
    return Stretch(whole.recording, whole.reference, faults, window, requests)


def recovery_time(stretch: Stretch) -> Measure:
    condition = stretch.recording.condition
    by_fault = recoveries(stretch.recording, stretch.reference).by_fault
    measures = [(f, measure) for f in stretch.faults if (measure := by_fault[f.id]) is not None]
    if not measures:
        return Measure(reason="a fault was still active when the run ended") if stretch.faults else NO_FAULT
    # One quiet phone does not hide what the others showed.
    told = [m for f, m in measures if m.value is not None or m.at_least or copy_hit(condition, f) is None]
    return worst(told or [measure for _, measure in measures])
