"""Reasons for the metrics that belong to a whole system, and to no one request."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from testbed.history.events import ServiceEvent
from testbed.scoring.dependencies import CallCounts, dependencies
from testbed.scoring.metrics.retries import amplification
from testbed.scoring.metrics.sites import crashes_inside, events_inside
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.metrics.writes import writes_sent
from testbed.scoring.reasons import of_traffic
from testbed.scoring.reasons.phrases import name_of, seconds, under, unknown
from testbed.scoring.reasons.strain import fault_over, rate_in
from testbed.scoring.recording.calls.edges import has_failed
from testbed.scoring.recording.tables import Table
from testbed.scoring.recording.writes import lost
from testbed.scoring.result import Reason
from testbed.scoring.spans import Span, during
from testbed.spec.quantities import format_share, format_size
from testbed.spec.topology import DEVICE

_JUST_BEFORE = 5.0  # Seconds before a fault, in which a write may still have been on its way.


def _name(stretch: Stretch, service: str) -> str:
    return stretch.recording.condition.copies.get(service, service)


def _on_the_device(stretch: Stretch) -> Iterator[tuple[str, Table, list[Span]]]:
    """Each service, its usage, and the times that count."""
    condition = stretch.recording.condition
    for name, usage in stretch.recording.sites.by_service.items():
        if (site := condition.services[name].site) in condition.sites_named(DEVICE):
            yield name, usage, stretch.window.spans_at(site)


def retry_amplification(stretch: Stretch) -> Iterator[Reason]:
    recording, counts = stretch.recording, CallCounts(stretch.recording, stretch.faults)
    found = {each: a.low for each in dependencies(recording) if (a := amplification(recording, counts, each))}
    # A service that is asked twice as often, and passes that on, has retried nothing.
    added = {
        d: low / max([1, *(found[e] for e in found if e.service == d.caller)]) for d, low in found.items()
    }
    for dependency in sorted(added, key=added.__getitem__, reverse=True):
        calls = dependency.calls[during(dependency.calls["start"], counts.spans)]
        if len(calls) and added[dependency] > 1.1:
            caller, since, failed = dependency.caller, max(0, float(calls["start"][0])), has_failed(calls)
            fault = fault_over(stretch.faults, calls[["start", "end"]].tolist())
            text = (
                f"{caller} {'retried' if failed.any() else 'called'} {dependency.service}, with"
                f" {added[dependency]:.1f} times its usual calls for each request{under(fault)};"
                f" {format_share(round(failed.mean(), 2))} of them were seen to fail, from {since:.1f} s"
            )
            yield Reason(kind="retries", text=text, service=caller, fault=name_of(fault), since=since)


def peak_memory(stretch: Stretch) -> Iterator[Reason]:
    held = [(name, usage[during(usage["t"], spans)]) for name, usage, spans in _on_the_device(stretch)]
    if peaks := [(float(own["memory"].max()), name, own) for name, own in held if len(own)]:
        most, name, own = max(peaks, key=lambda peak: peak[0])
        since = max(0, float(own["t"][np.argmax(own["memory"] >= 0.95 * most)]))
        at_first = float(np.interp(0, own["t"], own["memory"]))
        grew = (
            f"growing from {format_size(at_first)} until {since:.1f} s" if since else "from before the load"
        )
        text = f"{_name(stretch, name)} held the most of any service, {format_size(most)}, {grew}"
        yield Reason(kind="memory", text=text, service=_name(stretch, name), since=round(since, 3))


def _unplanned(stretch: Stretch, kind: str) -> Iterator[Reason]:
    events = [e for e in events_inside(stretch) if e["event"] == kind and e.get("cause") != "fault"]
    return _mishaps(stretch, events)


def _mishaps(stretch: Stretch, events: list[ServiceEvent]) -> Iterator[Reason]:
    recording, zero = stretch.recording, stretch.recording.timeline.zero
    for name, count in Counter(_name(stretch, event["service"]) for event in events).most_common(3):
        first = next(event for event in events if _name(stretch, event["service"]) == name)
        at = first["t"] - zero
        when = "once " if count == 1 else f"{count} times, first "
        when += f"at {at:.1f} s" if at >= 0 else "before the load"
        fault = None
        if first["event"] == "oom_killed" or first.get("cause") == "oom":
            text = f"{name} was OOM-killed {when}{_largest(stretch, at)}"
        elif first["event"] == "exited":
            fault = fault_over(recording.condition.faults, [(at, at)])
            text = f"{name} exited with code {first.get('exit_code', 'unknown')} {when}{under(fault)}"
        else:
            ends = [
                e
                for e in recording.sites.services
                if e["service"] == first["service"] and e["t"] <= first["t"]
            ]
            end = next((event for event in reversed(ends) if event["event"] == "exited"), first)
            causes = {"oom": "an OOM kill", "fault": "a fault killed it"}
            how = causes.get(end.get("cause", ""), f"it exited with code {end.get('exit_code', 'unknown')}")
            text = f"{name} was restarted {when}, after {how}"
        since = round(max(0, at), 3)
        yield Reason(kind="service_down", text=text, service=name, fault=name_of(fault), since=since)


def _largest(stretch: Stretch, at: float) -> str:
    """The kernel's victim need not be what filled the memory."""
    held = [(own["memory"][own["t"] < at][-1:].sum(), name) for name, own, _ in _on_the_device(stretch)]
    size, name = max(held, default=(0, ""))
    pressing = [fault for fault in stretch.recording.condition.faults if fault.spec.competes_for_resources]
    text = under(fault_over(pressing, [(at, at)]))
    return text + f"; just before, {_name(stretch, name)} held the most, {format_size(size)}" * bool(size)


def startup_time(stretch: Stretch) -> Iterator[Reason]:
    recording, began, starts = stretch.recording, dict[str, tuple[float, str]](), []
    device, zero = recording.condition.sites_named(DEVICE), recording.timeline.zero
    for event in (event for event in recording.sites.services if event["site"] in device):
        if event["event"] in ("started", "restarted"):
            began.setdefault(event["service"], (event["t"] - zero, event["event"]))
        elif event["event"] == "ready" and event["service"] in began:
            starts.append((event["service"], *began.pop(event["service"]), event["t"] - zero))
    starts += [(name, *start, math.inf) for name, start in began.items() if start[1] == "restarted"]
    starts = [start for start in starts if stretch.window.is_whole_run or start[2] == "restarted"]
    if starts:
        name, start, how, end = max(starts, key=lambda each: each[3] - each[1])
        took = f"took the longest, {seconds(end - start)}," if end < math.inf else "was not seen to be ready"
        text = f"{_name(stretch, name)} {took} after it was {how}" + f" at {start:.1f} s" * (start >= 0)
        if end < math.inf and (usage := recording.sites.by_service.get(name)) is not None:
            busy = format_share(round(min(1, rate_in(usage, "busy", [(start, end)])), 2))
            text += f"; it had work for a core {busy} of that time"
        yield Reason(
            kind="slow_start", text=text, service=_name(stretch, name), since=round(max(0, start), 3)
        )


def energy_per_request(stretch: Stretch) -> Iterator[Reason]:
    horizon = stretch.recording.horizon
    shares = [
        (rate_in(usage, "busy", [(max(0, a), min(b, horizon)) for a, b in spans]), name)
        for name, usage, spans in _on_the_device(stretch)
    ]
    if shares:
        share, name = max(shares)
        busy = format_share(round(min(1, share), 2))
        text = f"{_name(stretch, name)} was the busiest service, with work for a core {busy} of the time"
        if share >= 0.5:
            yield Reason(kind="cpu", text=text, service=_name(stretch, name), since=0)
        else:
            yield unknown(f"{text}, so much of it is what the idle board and its radio drew")


def _writes(stretch: Stretch, writes: Table, fate: str, kind: str) -> Iterator[Reason]:
    if not len(writes):
        return
    first, last = float(writes["at"].min()), float(writes["at"].max())
    text = f"the writes that {fate} were sent from {first:.1f} s to {last:.1f} s"
    faults = stretch.recording.condition.faults
    fault = fault_over(faults, [(at, at) for at in writes["at"].tolist()])
    if fault is None:
        stopping = [
            fault for fault in faults if fault.spec.stops_processes and fault.start >= np.median(writes["at"])
        ]
        fault = fault_over(faults, [(at, at + _JUST_BEFORE) for at in writes["at"].tolist()])
        if fault := fault or next((one for one in stopping if one.start >= last - 0.5), None):
            text += f", before the fault {fault.name} ({fault.spec.noun}) at {fault.start:g} s"
    else:
        text += under(fault)
    if fault is None:
        yield unknown(f"{text}, with no fault near them")
    else:
        yield Reason(kind=kind, text=text, fault=fault.name, since=round(max(0, first), 3))


def sync_time(stretch: Stretch) -> Iterator[Reason]:
    writes, end = stretch.recording.writes.table, max(fault.end or 0 for fault in stretch.faults)
    late = writes[(writes["acknowledged"] <= end) & (writes["arrived"] > end)]
    if len(arrived := late["arrived"][np.isfinite(late["arrived"])] - end):
        never = f"; {len(late) - len(arrived)} never did" * (len(late) > len(arrived))
        text = (
            f"{len(late)} writes were waiting when the fault ended, at {end:g} s; the first arrived"
            f" {seconds(arrived.min())} later, and the rest over {seconds(np.ptp(arrived))}{never}"
        )
        yield Reason(kind="backlog", text=text, since=end)
    else:
        yield from _writes(stretch, late, "never arrived", "lost_writes")


def _duplicates(stretch: Stretch) -> Iterator[Reason]:
    writes = writes_sent(stretch)
    return _writes(stretch, writes[writes["count"] > 1], "arrived more than once", "duplicate_writes")


OF_TOTALS: dict[str, Callable[[Stretch], Iterable[Reason]]] = {
    "retry_amplification": retry_amplification,
    "peak_memory": peak_memory,
    "oom_kills": lambda stretch: _unplanned(stretch, "oom_killed"),
    "restarts": lambda stretch: _unplanned(stretch, "restarted"),
    "crashes": lambda stretch: _mishaps(stretch, crashes_inside(stretch)),
    "startup_time": startup_time,
    "bytes_per_request": of_traffic.bytes_per_request,
    "startup_bytes": of_traffic.startup_bytes,
    "total_bytes": of_traffic.total_bytes,
    "energy_per_request": energy_per_request,
    "lost_writes": lambda stretch: _writes(stretch, lost(writes_sent(stretch)), "were lost", "lost_writes"),
    "duplicate_writes": _duplicates,
    "sync_time": sync_time,
}
