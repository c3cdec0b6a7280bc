"""Holds a deployed service's log to what a run predicted."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from statistics import fmean
from typing import Literal

import numpy as np
from pydantic import BaseModel

from testbed.errors import ExitCode, InputError
from testbed.experiments.comparing.changes import Change, Reading, direction, settle
from testbed.experiments.comparing.compare import Side, Tested
from testbed.experiments.comparing.field_log import FieldLog, read_field_log
from testbed.experiments.comparing.noise import Numbers, unpaired_requests
from testbed.experiments.comparing.pairs import judged_requests
from testbed.experiments.comparing.saved import SavedRun, distrust
from testbed.plan import Condition
from testbed.scoring.gates import compare
from testbed.scoring.metrics import formula
from testbed.scoring.metrics.per_request import Percentile, Share
from testbed.scoring.recording.tables import Table
from testbed.scoring.remark import Prose
from testbed.spec.arrivals import Replay
from testbed.spec.urls import transport_of
from testbed.workload.arrivals.replies import ReplyReader

_NAMES = (
    "reply_rate",
    "fallback_rate",
    "declined_rate",
    "error_rate",
    "timeout_rate",
    "latency_p50",
    "latency_p95",
)
_FORMULAS = {name: how for name in _NAMES if isinstance(how := formula(name), Share | Percentile)}
_HOUR, _DAY = 3600, 86400
_MOST_PERIODS = 48
_FEWEST_BATCHES, _MOST_BATCHES, _BATCH = 4, 20, 25  # Shorter batches would hide a run of failures.
_FEWEST = 20  # Requests, to say that the field is as predicted.
_BLIND = "a log does not show whether answers were right, nor requests that never reached its server"


class Period(BaseModel):
    name: str  # Its start, in UTC.
    requests: int
    changes: list[Change]


class Drift(BaseModel):
    """In each change, `baseline` is the card's figure, and `candidate` the field's."""

    format: int = 1
    run: Prose
    condition: str
    verdict: Literal["drift", "no_drift", "inconclusive"] = "inconclusive"
    requests: int
    changes: list[Change] = []
    board_ranges: dict[str, tuple[float, float]] = {}
    periods: list[Period] = []
    tested_rate: float
    busiest_rate: float | None = None  # Over as long as the run lasted.
    broken: list[Prose] = []  # Gates that passed in the run, and fail in the field.
    obstacles: list[Prose] = []
    notes: list[Prose] = []

    @property
    def worse(self) -> list[Change]:
        changes = [*self.changes, *(change for period in self.periods for change in period.changes)]
        return [change for change in changes if change.finding == "worse"]

    @property
    def exit_code(self) -> ExitCode:
        return {"drift": ExitCode.FAIL, "no_drift": ExitCode.PASS}.get(self.verdict, ExitCode.INCONCLUSIVE)


def find_drift(side: Side, logs: Sequence[Replay], read_reply: ReplyReader) -> Drift:
    name = side.runs[0].condition
    condition = side.runs[0].plan.conditions[name]
    _check_loads(side, condition)
    log = read_field_log(logs, condition.loads, read_reply)
    unusable = {run: why for run in side.runs if (why := _why_unusable(run, name))}
    runs = [run for run in side.runs if run not in unusable]
    scores = [run.result.conditions[name] for run in runs or side.runs]
    drift = Drift(
        run=side.label,
        condition=name,
        requests=len(log.requests),
        tested_rate=fmean(one.requests for one in scores) / condition.duration,
        board_ranges={
            metric: (min(low for low, _ in ranges), max(high for _, high in ranges))
            for metric in _NAMES
            if (ranges := [one.board_ranges[metric] for one in scores if metric in one.board_ranges])
        },
        notes=[*log.notes, f"{_BLIND.capitalize()}."],
    )
    (drift.notes if runs else drift.obstacles).extend(f"{run.path}: {why}" for run, why in unusable.items())
    predicted = [judged_requests(run, name) for run in runs]
    untestable = _untestable(condition, log)
    tested: Tested = []

    def changes_in(requests: Table, during: str | None = None) -> Iterator[Change]:
        for metric, how in _FORMULAS.items():
            if (card := Reading.of(metric, scores)).floor is None:
                continue
            field = Reading()
            if not (metric == "fallback_rate" and "fallback" in log.unseen_rules):
                measure = how.over(requests)
                field = Reading(value=None if measure.at_least else measure.value, at_least=measure.at_least)
            change = Change(condition=name, metric=metric, during=during, baseline=card, candidate=field)
            if not runs or metric in untestable or change.sign is None:
                change.reason = untestable.get(metric, "a bound, or a missing value, leaves the order open")
            else:
                tested.append((change, unpaired_requests(*_values(how, predicted, requests))))
            yield change

    drift.changes = list(changes_in(log.requests))
    drift.periods = [
        Period(name=period, requests=len(part), changes=list(changes_in(part, period)))
        for period, part in _periods(log)
    ]
    settle(tested)
    flattered = _flattered(condition, log)
    for change, _ in tested:
        _temper(change, flattered.get(change.metric), drift.board_ranges.get(change.metric))
    _weigh_load(drift, log, condition.duration)
    drift.broken = list(_broken_gates(runs, name, [c for c in drift.changes if c.metric not in untestable]))
    _conclude(drift)
    return drift


def _check_loads(side: Side, condition: Condition) -> None:
    for load in condition.loads:
        steps = load.as_steps()
        if len(steps) != 1 or load.turns or steps[0].poll or transport_of(steps[0].url) != "http":
            raise InputError(
                f"{side.label}: a request of the load `{load.name}` is not one HTTP request, so no line of"
                " a log stands for it; play a load with one `url`"
            )


def _why_unusable(run: SavedRun, name: str) -> str | None:
    played = run.result.conditions[name]
    if played.status != "complete" or not played.requests:
        return "it played no whole load"
    return (
        "its services ran under qemu, whose timing is no prediction"
        if played.emulated
        else distrust(run.result)
    )


def _untestable(condition: Condition, log: FieldLog) -> dict[str, str]:
    reasons: dict[str, str] = {}
    if any(load.retry and load.retry.attempts > 1 for load in condition.loads):
        reasons |= dict.fromkeys(_NAMES, "the run's client retried, and a log counts each attempt")
    if not log.has_waits:
        why = "the log has no times taken; add nginx's $request_time, or see --wait and --unit"
        reasons |= dict.fromkeys(("latency_p50", "latency_p95"), why)
    if "fallback" in log.unseen_rules:
        reasons["fallback_rate"] = "the log lacks the field or header that the `fallback` rule reads"
    return reasons


def _flattered(condition: Condition, log: FieldLog) -> dict[str, str]:
    """Metrics that the log makes look kinder, and why. They can be found worse, but not better."""
    reasons: dict[str, str] = {}
    if "declined" in log.unseen_rules:
        why = "the log lacks what the `declined` rule reads"
        reasons |= dict.fromkeys(("reply_rate", "declined_rate", "latency_p50", "latency_p95"), why)
    if not log.has_waits:
        reasons |= dict.fromkeys(
            ("reply_rate", "timeout_rate"), "the log does not show which replies came late"
        )
    for load in condition.loads:
        served_at = {condition.services[key].site for key in condition.services_at(load.urls()[0])}
        if not served_at <= set(condition.sites_named(load.site)):
            reasons |= dict.fromkeys(_NAMES, "the run's load crossed a link, which a server's log leaves out")
    return reasons


def _temper(change: Change, flattery: str | None, board_range: tuple[float, float] | None) -> None:
    is_kinder = change.sign == (direction(change.metric) or -1)
    if flattery and is_kinder and change.finding in ("better", "changed", "unclear"):
        change.finding, change.p, change.reason = "untested", None, flattery
    elif board_range and change.finding in ("worse", "better", "unclear"):
        value = change.candidate.value
        if value is not None and board_range[0] <= value <= board_range[1]:
            change.finding = "small"  # The card said that the real board might give this.


def _values(how: Share | Percentile, runs: list[Table], field: Table) -> tuple[list[Numbers], list[Numbers]]:
    """0 or 1 for each request that counts: by run, and by batch of the field's."""
    tables = [*runs, field]
    if isinstance(how, Share):
        values = [how.of(table).astype(float) for table in tables]
    else:
        # Whether each took longer than the percentile of all together.
        waits = [how.of(table) for table in tables]
        times = [(one.times + 1e-6 * one.cut_short)[~np.isnan(one.times)] for one in waits]
        cut, *own = (
            np.percentile(np.concatenate(side), how.percent, method="inverted_cdf")
            for side in (times, times[:-1], times[-1:])
        )
        # A log's times are rounded. Those that tie at the cut go with the side whose percentile it is.
        values = [(one >= cut if cut > min(own) else one > cut).astype(float) for one in times]
    batches = min(max(len(values[-1]) // _BATCH, _FEWEST_BATCHES), _MOST_BATCHES)
    return values[:-1], np.array_split(values[-1], batches)


def _periods(log: FieldLog) -> Iterator[tuple[str, Table]]:
    at = log.requests["at"]
    span = at[-1] - at[0]
    if not log.is_dated or span < 2 * _HOUR or at[-1] > 2**33:
        return
    length = _HOUR if span <= _MOST_PERIODS * _HOUR else _DAY * math.ceil(span / _DAY / _MOST_PERIODS)
    unit = min(length, _DAY)
    starts = np.arange(at[0] // unit * unit, at[-1] + length + 1, length)
    for start, (first, last) in zip(starts, pairwise(np.searchsorted(at, starts)), strict=False):
        if first < last:
            date = datetime.fromtimestamp(start, UTC)
            yield f"{date:%Y-%m-%d}" + f" {date:%H:%M}" * (length < _DAY), log.requests[first:last]


def _weigh_load(drift: Drift, log: FieldLog, duration: float) -> None:
    if not log.is_dated:
        return
    at = log.requests["at"]
    most = int((np.searchsorted(at, at + duration) - np.arange(len(at))).max())
    drift.busiest_rate, tested = most / duration, drift.tested_rate * duration
    if most > max(1.25 * tested, tested + 5 * math.sqrt(tested)):
        drift.notes.append(
            f"The field's load reached {drift.busiest_rate:.3g}/s, and the card holds only for"
            f" {drift.tested_rate:.3g}/s. Play the log's own, with `arrivals: {{trace: LOG}}`."
        )


def _broken_gates(runs: list[SavedRun], name: str, changes: list[Change]) -> Iterator[str]:
    """With no test of noise, since their thresholds were chosen."""
    field = {change.metric: change.candidate for change in changes}
    for gate in runs[0].plan.conditions[name].gates if runs else ():
        results = [g for run in runs for g in run.result.gates if (g.condition, g.text) == (name, gate.text)]
        if gate.scope or any(result.verdict != "pass" for result in results):
            continue
        metric = "reply_rate" if gate.metric == "success_rate" else gate.metric  # Which is never the lower.
        if metric not in field or (floor := field[metric].floor) is None:
            continue
        is_for_the_worse = floor <= gate.value if direction(metric) > 0 else floor >= gate.value
        if is_for_the_worse and compare(gate, floor, field[metric].at_least) == "fail":
            yield f"the gate `{gate.text}` fails in the field"


def _conclude(drift: Drift) -> None:
    if drift.obstacles:
        return
    if drift.broken or drift.worse:
        drift.verdict = "drift"
        return
    if drift.requests < _FEWEST:
        drift.obstacles.append(f"the log has fewer than {_FEWEST} requests")
    elif all(change.finding == "untested" for change in drift.changes):
        drift.obstacles.append("no metric could be tested")
    for change in drift.changes:
        if change.finding == "unclear" and change.is_for_the_worse:
            drift.obstacles.append(f"{change.metric} is worse, but in too few bursts to be sure")
    if not drift.obstacles:
        drift.verdict = "no_drift"
