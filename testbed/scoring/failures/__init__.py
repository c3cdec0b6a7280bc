"""What a run shows of a system's failure paths."""

from collections import defaultdict
from collections.abc import Sequence

from testbed.faults.occurrence import Fault
from testbed.scoring.failures import retries, symptoms, unmarked, writes
from testbed.scoring.failures.unmarked import infer_fallbacks
from testbed.scoring.measure import Measure
from testbed.scoring.recording import Recording
from testbed.scoring.remark import Remark
from testbed.scoring.result import ConditionResult
from testbed.scoring.windows import Window

__all__ = ["failure_findings", "failure_metrics", "infer_fallbacks"]

_FOR_EACH_FAULT = (
    symptoms.missing_timeout,
    symptoms.empty_replies,
    retries.retry_findings,
    symptoms.memory_growth,
)


def failure_metrics(recording: Recording, faults: Sequence[Fault], window: Window) -> dict[str, Measure]:
    amplification = retries.retry_amplification(recording, faults)
    return {"retry_amplification": amplification} | writes.write_metrics(recording, faults, window)


def failure_findings(recording: Recording, result: ConditionResult) -> list[Remark]:
    if result.status != "complete":
        return []
    by_name = defaultdict(list)
    for fault in recording.condition.faults:
        by_name[fault.name].append(fault)
    found = [
        r
        for name, faults in by_name.items()
        for find in _FOR_EACH_FAULT
        for r in find(recording, name, faults)
    ]
    found += symptoms.stuck_on_fallback(recording)
    found += [*unmarked.unmarked_findings(recording), *writes.write_findings(recording)]
    return [remark.model_copy(update={"condition": recording.condition.name}) for remark in found]
