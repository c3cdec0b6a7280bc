"""What became of the requests, in each fault and over the whole run."""

from collections.abc import Iterator

from testbed.scoring.recording.requests import Requests
from testbed.scoring.result import ConditionResult, Scores
from testbed.spec.quantities import format_duration

_PROMPT = 1.0  # Seconds. A recovery within this of the typical wait is no news.
_FATES = {
    "timeout": "timed out",
    "error": "failed with an error",
    "wrong": "got a wrong answer",
    "declined": "were declined",
    "fallback": "got a right answer from a fallback",
}


def _fates(scores: Scores) -> str:
    """Such as "28 of 30 requests timed out and 2 got a wrong answer"; empty if all were ok."""
    fates = _FATES | ({"fallback": "got an answer from a fallback"} if scores.unchecked else {})
    counts = sorted(((scores.outcomes[name], fate) for name, fate in fates.items()), key=lambda c: -c[0])
    total = f" of {scores.requests} request{'s' * (scores.requests != 1)}"
    parts = [
        f"{count}{total if index == 0 else ''} {fate.replace('were', 'was') if count == 1 else fate}"
        for index, (count, fate) in enumerate(counts)
        if count
    ]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def request_findings(requests: Requests, result: ConditionResult) -> Iterator[tuple[str, str]]:
    for name, scores in result.during.items():
        if fates := _fates(scores):
            yield "fault_outcomes", f"during {name}, {fates}"
        if result.status == "complete":
            yield from _fault_findings(name, result)
    if fates := _fates(result):
        yield "outcomes", f"over the whole run, {fates}"
    if silent := round((result.metrics["silent_failure_rate"] or 0) * result.requests):
        replies = "1 wrong answer" if silent == 1 else f"{silent} wrong answers"
        yield "silent_failures", f"{replies} came with a 2xx status and no mark of a fallback"
    if causes := requests.error_causes:
        commonest = sorted(causes.items(), key=lambda item: (-item[1], item[0]))[:3]
        yield "errors", "the commonest errors: " + ", ".join(f"{text[:200]} ({n})" for text, n in commonest)


def _fault_findings(name: str, result: ConditionResult) -> Iterator[tuple[str, str]]:
    occurrences = [fault for fault in result.faults if fault.name == name]
    idle = [f for f in occurrences if not f.met_traffic]
    if idle:
        times = f" on {len(idle)} of {len(occurrences)} occasions" if len(occurrences) > 1 else ""
        yield "fault_idle", f"{name} met no traffic{times}, so that tested nothing"
    pooled = result.during[name]
    if (recovery := pooled.metrics["recovery_time"] or 0) > (result.metrics["latency_p50"] or 0) + _PROMPT:
        worst = "up to " if len(occurrences) > 1 or "recovery_time" in pooled.intervals else ""
        yield "recovery", f"after {name}, normal answers took {worst}{format_duration(recovery)} to resume"
    elif "recovery_time" in pooled.at_least:
        yield "no_recovery", f"after {name}, recovery was not seen: {pooled.unmeasured['recovery_time']}"
