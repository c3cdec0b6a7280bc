"""Services that died."""

from collections import defaultdict
from collections.abc import Iterator

from testbed.history.events import ServiceEvent
from testbed.plan import Condition
from testbed.scoring.recording import Recording
from testbed.scoring.remark import Remark
from testbed.spec.quantities import format_duration, format_size


def is_unplanned_exit(event: ServiceEvent, condition: Condition) -> bool:
    """Whether a service ended of its own accord, other than as a job that others wait for."""
    if event["event"] != "exited" or event.get("cause", "itself") not in ("itself", "policy"):
        return False
    return not (condition.is_job(event["service"]) and event.get("exit_code") == 0)


def service_findings(recording: Recording) -> Iterator[Remark]:
    mishaps: dict[tuple[str, str], list[ServiceEvent]] = defaultdict(list)
    for event in recording.sites.services:
        if event["event"] == "oom_killed":
            mishaps["oom_kill", event["service"]].append(event)
        elif event["event"] == "exited" and event.get("cause") == "illegal_instruction":
            mishaps["illegal_instruction", event["service"]].append(event)
        elif is_unplanned_exit(event, recording.condition):
            mishaps["exited", event["service"]].append(event)
    for (kind, service), events in mishaps.items():
        first = events[0]
        at = first["t"] - recording.timeline.zero
        when = (
            f"at {format_duration(at)}"
            if recording.timeline.scheduled is not None and at >= 0
            else "before the load"
        )
        when = when if len(events) == 1 else f"{len(events)} times, first {when}"
        if kind == "oom_kill":
            limits = recording.sites.limits.get(first["site"])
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
