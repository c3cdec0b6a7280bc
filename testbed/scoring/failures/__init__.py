"""What a run shows of a system's failure paths."""

from collections.abc import Sequence

from testbed.scenario.faults import Fault
from testbed.scoring.measure import Measure, Span
from testbed.scoring.recording import Recording


def failure_metrics(
    recording: Recording, faults: Sequence[Fault], spans: Sequence[Span]
) -> dict[str, Measure]:
    return dict.fromkeys(
        ("retry_amplification", "lost_writes", "duplicate_writes", "sync_time"),
        Measure(reason="not recorded"),
    )
