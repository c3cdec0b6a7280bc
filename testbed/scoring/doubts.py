"""Whether the emulation can vouch for a condition. docs/scoring.md gives these thresholds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from testbed.plan import Condition
from testbed.scoring.cpu_speed import drift_doubts
from testbed.scoring.gates import compare
from testbed.scoring.recording import Recording
from testbed.scoring.recording.sites import Sites
from testbed.scoring.recording.tables import Table
from testbed.scoring.remark import Remark
from testbed.scoring.result import GateResult
from testbed.spec.metrics import METRICS
from testbed.spec.quantities import format_duration, format_share, format_size

Doubt = tuple[str, str]  # Its kind, and what to tell the user.

_LATE_SHARE, _LATE_REQUESTS = 0.02, 2
_OVERRUN_SHARE, _OVERRUN_PACKETS = 0.005, 10
_STARVED_SHARE = 0.2
_STARVED_SHARE_OF_ANY_SITE = 0.5  # With no hardware, no particular speed was promised.
_VERBS = {"start": "applied", "end": "lifted"}
_PROMPT_ENOUGH = 0.1
UNFINISHED = {
    "not_run": "the condition never ran",
    "cut_off": "the history is cut off before the end",
    "interrupted": "the run was interrupted",
    "broken": "the testbed or its host failed",
}


@dataclass(frozen=True)
class Allowance:
    """How late the rig may be, in seconds."""

    stall: float  # Once.
    request: float  # For many requests.
    packet: float  # For the average packet.
    fault: float  # For the start or end of a long fault.

    @classmethod
    def of(cls, condition: Condition) -> "Allowance":
        deadline = min(load.deadline for load in condition.loads)
        gate = min((g.value for g in condition.gates if METRICS[g.metric].is_wait), default=math.inf)
        stake, hiccup = min(deadline, gate), max(0.5, deadline / 5)
        return cls(
            stall=min(hiccup, max(0.25, gate / 2)),
            request=max(0.05, stake / 20),
            packet=max(0.01, stake / 100),
            fault=hiccup,
        )


def doubts(recording: Recording, gates: Sequence[GateResult]) -> list[Remark]:
    found = [(r["kind"], r["detail"]) for r in recording.timeline.remarks if r["type"] == "doubt"]
    found += _record(recording)
    allowance = Allowance.of(recording.condition)
    found += _generator(recording, allowance)
    found += _faults(recording, allowance)
    if recording.timeline.status == "complete":
        found += [*_counts(recording), *_limits(recording), *_starvation(recording, allowance)]
        found += [*_escaped_memory(recording.sites), *drift_doubts(recording)]
        for name, traffic in recording.traffic.items():
            found += _link(name, traffic, allowance)
    for failure in recording.requests.scorer_failures:
        found.append(("scorer_failed", failure))
    name = recording.condition.name
    remarks = [Remark(kind=kind, text=text, condition=name) for kind, text in dict.fromkeys(found)]
    return [*remarks, *_gates_failed_by_late_faults(recording, gates)]


def _record(recording: Recording) -> Iterator[Doubt]:
    if text := UNFINISHED.get(recording.timeline.status):
        yield (
            recording.timeline.status,
            f"{text}: {recording.timeline.detail}" if recording.timeline.detail else text,
        )
    if recording.timeline.unreadable_lines:
        yield (
            "history_damaged",
            f"{recording.timeline.unreadable_lines} of the history's lines are not valid events",
        )
    if unjudged := int(recording.requests.table["unjudged"].sum()):
        yield (
            "truncated",
            f"{unjudged} of the replies were too long to record whole and could not be judged; "
            "those in which no right answer could be read are counted as wrong",
        )
    died = any(event["event"] in ("exited", "oom_killed") for event in recording.sites.services)
    if recording.timeline.status == "start_failed" and recording.sites.emulated and not died:
        yield "emulated_start", "the system was not ready in time under qemu, which is slower than the device"
    for event in recording.sites.services:
        if event.get("cause") == "emulator_crash":
            yield "emulator_crash", f"qemu crashed while running {event['service']}, which is not to blame"


def _counts(recording: Recording) -> Iterator[Doubt]:
    loads = recording.condition.loads
    if recording.timeline.scheduled is None:
        yield "requests_missing", "the history does not say what was scheduled"
        return
    for load, count in zip(
        loads, np.bincount(recording.requests.table["load"], minlength=len(loads)), strict=True
    ):
        planned = recording.timeline.scheduled.get(load.name, 0)
        if count != planned:
            kind = "requests_missing" if count < planned else "requests_surplus"
            yield kind, f"{load.name} scheduled {planned} requests, but {count} were recorded"
    if not len(recording.requests) and not any(recording.timeline.scheduled.values()):
        yield "no_requests", "no request was scheduled; raise the rate or the duration"


def _generator(recording: Recording, allowance: Allowance) -> Iterator[Doubt]:
    if faults := recording.requests.generator_faults:
        cause = faults.most_common(1)[0][0]
        yield "generator_fault", f"the load generator itself failed {faults.total()} of its requests: {cause}"
    lag = recording.requests.table["lag"]
    late = int(np.sum(lag > allowance.request))
    if late > max(_LATE_REQUESTS, _LATE_SHARE * len(lag)) or lag.max(initial=0) > allowance.stall:
        yield (
            "generator_late",
            f"the load generator started {late} of {len(lag)} requests over "
            f"{format_duration(allowance.request)} late, the worst by {format_duration(lag.max())}",
        )


def _faults(recording: Recording, allowance: Allowance) -> Iterator[Doubt]:
    duration = recording.condition.duration
    for fault in recording.condition.faults:
        if fault.spec.request_rate:  # It is as late as the generator is.
            continue
        label = f"{fault.name} at {format_duration(fault.start)}"
        if failed := recording.timeline.faults.get((fault.id, "failed")):
            yield "fault_failed", f"{label} failed: {failed.get('detail', 'no reason was recorded')}"
            continue
        end = duration if fault.end is None else min(fault.end, duration)
        length = end - fault.start
        allowed = max(0.5, min(allowance.fault, length / 4, max(1, length / 20)))
        edges = [("start", "applied", fault.start, allowed)]
        if end < duration:
            edges.append(("end", "lifted", end, allowed + fault.spec.lifting_takes))
        for edge, verb, planned, limit in edges:
            event = recording.timeline.faults.get((fault.id, edge))
            if event is None:
                if recording.timeline.status == "complete":
                    yield "fault_failed", f"{label} was never {verb}"
                break
            if (late := event["t"] - recording.timeline.zero - planned) > limit:
                yield "fault_late", f"{label} was {verb} {format_duration(late)} late"


def _gates_failed_by_late_faults(recording: Recording, results: Sequence[GateResult]) -> Iterator[Remark]:
    """These times count from a fault's planned edge, so they hold however late the real one was."""
    for gate, result in zip(recording.condition.gates, results, strict=True):
        if result.verdict != "fail" or (edge := METRICS[gate.metric].timed_from) is None:
            continue
        for fault in recording.condition.faults:
            event, planned = recording.timeline.faults.get((fault.id, edge)), getattr(fault, edge)
            if (
                event is None
                or gate.fault_name not in (None, fault.name)
                or planned is None
                or fault.spec.request_rate
            ):
                continue
            late = event["t"] - recording.timeline.zero - planned
            if planned < recording.horizon and late > _PROMPT_ENOUGH:
                without = max(0, (result.value or result.at_least or 0) - late)
                if compare(gate, without, None) == "pass":
                    how = f"{_VERBS[edge]} {format_duration(late)} late"
                    text = f"{fault.name} was {how}, which may be why `{gate.text}` failed"
                    yield Remark(kind="fault_late", text=text, condition=result.condition, gate=gate.text)
                    break


def _limits(recording: Recording) -> Iterator[Doubt]:
    busy = {event["site"] for event in recording.sites.services}
    for name, site in recording.condition.sites.items():
        if site.hardware is None or name not in busy:
            continue
        limits, wanted = recording.sites.limits.get(name), site.hardware.memory
        if limits is None:
            yield "limit_not_enforced", f"the limits of {name} were never read back"
        elif wanted is not None and abs((limits["memory"] or 0) - wanted) > wanted / 100:
            yield "limit_not_enforced", f"{name} did not get its memory limit of {format_size(wanted)}"


def _since_zero(table: Table, column: str) -> Table:
    """What a counter gained in each sample after time zero."""
    gains: Table = np.diff(table[column], prepend=0)[table["t"] > 0]
    return gains


def _starvation(recording: Recording, allowance: Allowance) -> Iterator[Doubt]:
    condition = recording.condition
    for name, usage in recording.sites.usage.items():
        starved = float(_since_zero(usage, "starved").sum())
        has_hardware = name in condition.sites and condition.sites[name].hardware is not None
        share = _STARVED_SHARE if has_hardware else _STARVED_SHARE_OF_ANY_SITE
        limit = min(share * condition.duration, allowance.request * len(recording.requests))
        if starved > max(allowance.stall, limit):
            yield (
                "starved",
                f"{name} waited {format_duration(starved)} for CPU that the host's other work was using, "
                f"in a run of {format_duration(condition.duration)}",
            )


def _link(name: str, traffic: Table, allowance: Allowance) -> Iterator[Doubt]:
    longest = traffic["late_max"][traffic["t"] > 0].max(initial=0)
    lateness, delivered = _since_zero(traffic, "late_total"), _since_zero(traffic, "delivered").sum()
    usual = (lateness.sum() - lateness.max(initial=0)) / max(delivered, 1)  # One hiccup is forgiven.
    if longest > allowance.stall:
        yield "link_late", f"the link {name} held a packet {format_duration(longest)} past its time"
    elif usual > allowance.packet:
        yield "link_late", f"the link {name} delivered packets {format_duration(usual)} late on average"
    overrun, offered = _since_zero(traffic, "overrun").sum(), _since_zero(traffic, "offered").sum()
    if overrun > max(_OVERRUN_PACKETS, _OVERRUN_SHARE * offered):
        share = format_share(overrun / (overrun + offered))
        yield "link_overrun", f"the link {name} could not keep up, and lost {overrun:.0f} packets ({share})"


def _escaped_memory(sites: Sites) -> Iterator[Doubt]:
    for site, budget, usage in sites.memory_budgets():
        over = usage["uncharged"][(usage["uncharged"] > 0) & (usage["memory"] > budget)]
        if len(over) > 1:
            yield (
                "memory_escaped",
                f"{site} held more than its {format_size(budget)}, since {format_size(over.max())} of mapped "
                "files were charged to something else: stop whatever else has them open, or use a copy",
            )
