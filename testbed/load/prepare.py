"""Turns a condition's loads into workloads, and finds what is wrong with them before anything starts."""

from testbed.errors import InputError
from testbed.load.datasets.rows import Row
from testbed.load.inputs import rows_to_play
from testbed.load.schedule import scored_schedule, warmup_schedule
from testbed.load.templates import RequestTemplate
from testbed.load.workload import Fields, Schedule, Workload
from testbed.scenario.load import MOST_REQUESTS, Load
from testbed.scenario.plan import Condition


def prepare_workloads(condition: Condition, seed: int) -> list[Workload]:
    return [_prepare(load, condition, seed) for load in condition.loads]


def first_requests(workload: Workload, count: int, spacing: float, deadline: float) -> Workload:
    """The first scored requests, evenly spaced from 0. A retry's timeout stretches with the deadline."""
    rows = workload.scored.rows[:count]
    retry = workload.load.retry
    if retry is not None and retry.timeout is not None:
        retry = retry.model_copy(update={"timeout": retry.timeout * deadline / workload.load.deadline})
    return Workload(
        load=workload.load.model_copy(update={"deadline": deadline, "retry": retry}),
        rows={row: workload.rows[row] for row in rows if row is not None},
        warmup=Schedule(),
        scored=Schedule(times=[number * spacing for number in range(len(rows))], rows=rows),
    )


def input_files(condition: Condition) -> list[str]:
    return list(dict.fromkeys(load.dataset for load in condition.loads if load.dataset is not None))


def _prepare(load: Load, condition: Condition, seed: int) -> Workload:
    requests = round(load.rate * (condition.warmup + condition.duration))
    if requests > MOST_REQUESTS:
        raise InputError(
            f"load {load.name!r}: {requests:,} requests are above the limit of {MOST_REQUESTS:,};"
            " lower its rate or shorten the run"
        )
    rows = _checked_rows(load, seed)
    warmup = warmup_schedule(load, seed, condition.warmup, len(rows))
    scored = scored_schedule(load, seed, condition.duration, len(rows))
    used = {row: rows[row] for row in warmup.rows + scored.rows if row is not None}
    return Workload(load=load, rows=used, warmup=warmup, scored=scored)


def _checked_rows(load: Load, seed: int) -> list[Fields]:
    template = RequestTemplate(load)
    rows = [] if load.dataset is None else rows_to_play(load, seed, template.field_names, ())
    for row in rows or [Row(f"load {load.name!r} has no dataset", {})]:
        try:
            template.render("id", row.fields)
        except ValueError as error:
            raise InputError(f"{row.place}: {error}") from error
        # A cell left empty by mistake would count as the system's wrong answer.
        if "input" in template.field_names and "expected" in row.fields and row.fields["input"] in ("", None):
            raise InputError(f"{row.place}: has an `expected` answer, but its `input` is empty")
    asks_for_judging = load.score != "contains" or load.correct is not None
    if asks_for_judging and not any("expected" in row.fields for row in rows):
        raise InputError(f"load {load.name!r}: `score` and `correct` need a dataset with an `expected` field")
    return [row.fields for row in rows]
