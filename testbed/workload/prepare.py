"""Turns a condition's loads into workloads, and finds what is wrong with them before anything starts."""

from collections.abc import Iterable, Iterator
from functools import cache

from testbed.errors import InputError
from testbed.extras import require
from testbed.plan import Condition
from testbed.spec.arrivals import Replay, Spell
from testbed.spec.judging import DEFAULT_SCORE, Judging
from testbed.spec.load import Load
from testbed.spec.requests import NO_MQTT_REPLY, SetupStep
from testbed.spec.urls import transport_of
from testbed.workload.attachments import check_sizes
from testbed.workload.conversations import Conversation
from testbed.workload.inputs import unplayed_groups
from testbed.workload.locustfiles import check_locustfile
from testbed.workload.schedule import Scheduler
from testbed.workload.speech.clips import check_clips
from testbed.workload.step_check import StepCheck
from testbed.workload.tracing import is_worth_tracing
from testbed.workload.workload import Fields, Schedule, Workload


def prepare_workloads(condition: Condition, seed: int) -> list[Workload]:
    """One for each load, and for each copy of the site that sends it."""
    for files in _setup_files(condition):
        check_sizes(files, "setup")
    return [workload for load in condition.loads for workload in _prepare(load, condition, seed)]


def first_requests(workload: Workload, count: int, spacing: float, deadline: float) -> Workload:
    """The first scored requests, evenly spaced from 0. A retry's timeout stretches with the deadline."""
    rows = workload.scored.rows[:count]
    times = [number * spacing for number in range(len(rows))]
    retry = workload.load.retry
    if retry is not None and retry.timeout is not None:
        retry = retry.model_copy(update={"timeout": retry.timeout * deadline / workload.load.deadline})
    return workload.model_copy(
        update={
            "load": workload.load.model_copy(update={"deadline": deadline, "retry": retry}),
            "rows": {row: workload.rows[row] for row in rows if row is not None},
            "warmup": Schedule(),
            "scored": Schedule(times=times, rows=rows, routes=workload.scored.routes[:count]),
        }
    )


def input_files(condition: Condition, workloads: Iterable[Workload] = ()) -> list[str]:
    """Every file that loads, `setup` and stand-ins name. Given the workloads, those that rows name too."""
    found: list[str | None] = [path for files in _setup_files(condition) for path in files]
    found += [path for step in condition.setup for path in (step.dataset, step.ca)]
    found += [service.recording for service in condition.services.values()]
    for load in condition.loads:
        steps = load.as_steps()
        found += [*load.input_files(), load.locustfile, *(step.ca for step in steps)]
        found += [load.arrivals.trace] if isinstance(load.arrivals, Replay) else []
        found += sorted(StepCheck(f"load {load.name!r}", steps, ()).paths)
    found += [path for workload in workloads for path in workload.files]
    return [path for path in dict.fromkeys(found) if path is not None]


def setup_rows(step: SetupStep, title: str, saved: Iterable[str]) -> tuple[list[Fields], list[str]]:
    """The rows for which a step of `setup` is sent, and the files that it carries."""
    check = StepCheck(f"setup {title}", [step], saved)
    rows = check.rows(Judging(dataset=step.dataset), 0)
    return rows or [{}], check.files(rows)


def _setup_files(condition: Condition) -> Iterator[list[str]]:
    for index, step in enumerate(condition.setup):
        saved = _saved_for(str(step.site), condition.setup[:index], condition)
        yield setup_rows(step, step.title(index), saved)[1]


def _saved_for(site: str, steps: list[SetupStep], condition: Condition) -> list[str]:
    """What one of several copies of a site saves is its own."""
    shared = (step for step in steps if step.site == site or len(condition.sites_named(str(step.site))) == 1)
    return [name for step in shared for name in step.save]


def _prepare(load: Load, condition: Condition, seed: int) -> list[Workload]:
    sites = condition.sites_named(load.site) or [load.site]
    labels = [load.name if len(sites) == 1 else f"{load.name}-{site}" for site in sites]
    is_traced = is_worth_tracing(load, condition)
    copies = [
        Workload(load=load.model_copy(update={"site": site}), label=label, is_traced=is_traced)
        for site, label in zip(sites, labels, strict=True)
    ]
    if load.locustfile is not None:
        check_locustfile(load.locustfile, load.url)
        return copies
    bursts = [
        Spell(fault.start, fault.end or condition.duration, rate)
        for fault in condition.faults
        if (rate := fault.spec.request_rate) and not fault.generated and fault.spec.target == load.name
    ]
    scheduler = Scheduler(load, labels, seed, condition.warmup, condition.duration, bursts)
    owner = f"load {load.name!r}"
    conversation, saved = Conversation(load), _saved_for(load.site, condition.setup, condition)
    check = StepCheck(owner, load.as_steps(), saved, conversation)
    schedules = cache(lambda rows: list(zip(scheduler.warmup(rows), scheduler.scored(rows), strict=True)))
    rows = check.rows(load, seed, lambda n: {row for pair in schedules(n) for s in pair for row in s.rows})
    _check_judging(load, rows, check, conversation)
    if load.verify and transport_of(load.verify.url) == "mqtt":
        require("paho.mqtt", "an MQTT URL")
    workloads = []
    for copy, (warmup, scored) in zip(copies, schedules(len(rows)), strict=True):
        used = {row: rows[row] for row in warmup.rows + scored.rows if row is not None}
        played = {"rows": used, "files": check.files(used.values()), "warmup": warmup, "scored": scored}
        workloads.append(copy.model_copy(update=played))
    check_sizes({path for workload in workloads for path in workload.files}, owner)
    check_clips(load, [row for workload in workloads for row in workload.rows.values()])
    unplayed = unplayed_groups(condition.gates, rows, {row for w in workloads for row in w.scored.rows})
    of_all_copies = {"unplayed": unplayed, "notes": [*scheduler.notes, *check.notes]}
    return [workloads[0].model_copy(update=of_all_copies), *workloads[1:]]


def _check_judging(load: Load, rows: list[Fields], check: StepCheck, conversation: Conversation) -> None:
    asks_for_judging = load.score not in (DEFAULT_SCORE, "contains") or load.correct is not None
    if asks_for_judging and not any(map(conversation.has_expected, rows or [{}])):
        raise InputError(f"load {load.name!r}: `score` and `correct` need a dataset with an `expected` field")
    if transport_of(load.urls()[-1]) == "mqtt" and any(row.get("expected") for row in rows):
        raise InputError(f"load {load.name!r}: its dataset has `expected` answers, but {NO_MQTT_REPLY}")
    if not check.fields and any(row.get("expected") for row in rows) and any(row != rows[0] for row in rows):
        raise InputError(
            f"load {load.name!r}: the request uses no field of its dataset, so one question would be judged"
            " by every row's `expected`; write a field in double braces, as in {{ input }}"
        )
