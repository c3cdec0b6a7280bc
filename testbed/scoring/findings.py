"""What a condition showed about the system, in plain words."""

from collections import defaultdict
from collections.abc import Iterator

from testbed.history.events import ServiceEvent
from testbed.plan import REFERENCE, Condition
from testbed.scoring.memory import thrashing
from testbed.scoring.recording import Recording
from testbed.scoring.remark import Remark
from testbed.scoring.result import ConditionResult, Scores
from testbed.spec.quantities import format_duration, format_size

_FATES = {
    "timeout": "timed out",
    "error": "failed with an error",
    "wrong": "got a wrong answer",
    "declined": "were declined",
    "fallback": "got a right answer from a fallback",
}


def findings(recording: Recording, result: ConditionResult) -> list[Remark]:
    found = [*service_findings(recording), *thrashing(recording)]
    if result.status == "start_failed":
        is_reference = recording.condition.name == REFERENCE
        how = "even with no limits, shaping or faults" if is_reference else "within the profile's limits"
        text = f"the system could not start {how}: {result.detail or 'no reason was recorded'}"
        found.insert(0, Remark(kind="start_failed", text=text))
    found += [Remark(kind=kind, text=text) for kind, text in _request_findings(recording, result)]
    return [remark.model_copy(update={"condition": recording.condition.name}) for remark in found]


def is_unplanned_exit(event: ServiceEvent, condition: Condition) -> bool:
    """Whether a service ended of its own accord, other than as a job that others wait for."""
    if event["event"] != "exited" or event.get("cause", "itself") not in ("itself", "policy"):
        return False
    waited_for = (service.depends_on.get(event["service"]) for service in condition.services.values())
    is_job = any(d is not None and d.condition == "service_completed_successfully" for d in waited_for)
    return not (is_job and event.get("exit_code") == 0)


def service_findings(recording: Recording) -> Iterator[Remark]:
    mishaps: dict[tuple[str, str], list[ServiceEvent]] = defaultdict(list)
    for event in recording.services:
        if event["event"] == "oom_killed":
            mishaps["oom_kill", event["service"]].append(event)
        elif event["event"] == "exited" and event.get("cause") == "illegal_instruction":
            mishaps["illegal_instruction", event["service"]].append(event)
        elif is_unplanned_exit(event, recording.condition):
            mishaps["exited", event["service"]].append(event)
    for (kind, service), events in mishaps.items():
        first = events[0]
        at = first["t"] - recording.zero
        when = (
            f"at {format_duration(at)}" if recording.scheduled is not None and at >= 0 else "before the load"
        )
        when = when if len(events) == 1 else f"{len(events)} times, first {when}"
        if kind == "oom_kill":
            limits = recording.limits.get(first["site"])
            size = ""
            if limits and limits["memory"]:
                reserve = limits.get("reserved")
                less = f", less {format_size(reserve)} for the OS" if reserve else ""
                size = f" ({format_size(limits['memory'])}{less})"
            text = f"{service} was OOM-killed {when}: {first['site']} ran out of memory{size}"
        elif kind == "illegal_instruction":
            text = f"{service} died {when} on an instruction that the device's CPU lacks"
        else:
            code = f" with code {first['exit_code']}" if "exit_code" in first else ""
            text = f"{service} exited by itself{code} {when}"
        yield Remark(kind=kind, text=text, service=service)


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


def _request_findings(recording: Recording, result: ConditionResult) -> Iterator[tuple[str, str]]:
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
    if causes := recording.error_causes:
        commonest = sorted(causes.items(), key=lambda item: (-item[1], item[0]))[:3]
        yield "errors", "the commonest errors: " + ", ".join(f"{text[:200]} ({n})" for text, n in commonest)


def _fault_findings(name: str, result: ConditionResult) -> Iterator[tuple[str, str]]:
    occurrences = [fault for fault in result.faults if fault.name == name]
    idle = [f for f in occurrences if (not any(f.touched.values()) if f.touched else not f.requests)]
    if idle:
        times = f" on {len(idle)} of {len(occurrences)} occasions" if len(occurrences) > 1 else ""
        yield "fault_idle", f"{name} met no traffic{times}, so that tested nothing"
    pooled = result.during[name]
    if recovery := pooled.metrics["recovery_time"]:
        worst = "up to " if len(occurrences) > 1 or "recovery_time" in pooled.intervals else ""
        yield "recovery", f"after {name}, normal answers took {worst}{format_duration(recovery)} to resume"
    elif "recovery_time" in pooled.at_least:
        yield "no_recovery", f"after {name}, recovery was not seen: {pooled.unmeasured['recovery_time']}"
