"""Runs over time. Each is held against the start of its series, so that a slow slide adds up."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

from testbed.experiments.comparing.changes import Change, Reading, compared_metrics, settle
from testbed.experiments.comparing.compare import Side, Tested, gather
from testbed.experiments.comparing.likeness import conditions_key
from testbed.experiments.comparing.noise import Evidence, against_earlier
from testbed.experiments.comparing.saved import LeftOut, SavedRun, distrust, find_runs
from testbed.scoring.remark import Prose
from testbed.scoring.result import Verdict
from testbed.spec.metrics import METRICS

FEWEST_EARLIER, MOST_EARLIER = 5, 10


class Point(BaseModel):
    run: Prose
    started: datetime
    seed: int
    version: Prose | None
    verdict: Verdict
    metrics: dict[str, Reading]
    drift: list[Change] = []
    broken: list[Prose] = []
    untested: Prose | None = None  # Why it was held against no other run.


class Series(BaseModel):
    """The runs of one name under one test."""

    name: Prose
    profile: Prose | None
    condition: str
    points: list[Point]


class Trend(BaseModel):
    format: int = 1
    series: list[Series]
    left_out: list[LeftOut]


def trend_of(folder: Path) -> Trend:
    runs, left_out = find_runs(folder)
    groups: dict[tuple[str, str], list[SavedRun]] = defaultdict(list)
    for run in runs:
        groups[run.plan.name, conditions_key(run, run.condition)].append(run)
    return Trend(series=[_series(group, folder) for group in groups.values()], left_out=left_out)


def _series(runs: list[SavedRun], folder: Path) -> Series:
    points = [_point(run, folder) for run in runs]
    tests: list[Tested] = []
    sound: list[SavedRun] = []
    for run, point in zip(runs, points, strict=True):
        point.untested = distrust(run.result)
        tests.append([] if point.untested else _tests(run, point, sound))
        if not distrust(run.result) and run.result.conditions[run.condition].status == "complete":
            sound.append(run)
    settle([test for tested in tests for test in tested])
    for point, tested in zip(points, tests, strict=True):
        point.drift = [change for change, _ in tested if change.finding in ("worse", "better")]
    first = runs[0]
    return Series(
        name=first.plan.name, profile=first.plan.profile.phrase, condition=first.condition, points=points
    )


def _point(run: SavedRun, folder: Path) -> Point:
    scores = run.result.conditions[run.condition]
    return Point(
        run=str(run.path.relative_to(folder)),
        started=run.started,
        seed=run.plan.seed,
        version=run.plan.card.version,
        verdict=run.result.verdict,
        metrics={metric: Reading.of(metric, [scores]) for metric in METRICS},
    )


def _tests(run: SavedRun, point: Point, earlier: list[SavedRun]) -> Tested:
    tested: Tested = []
    why_not = f"no earlier run has its seed, and fewer than {FEWEST_EARLIER} came before it"
    anchor = next((other for other in earlier if other.plan.seed == run.plan.seed), None)
    if anchor is not None:
        comparison, paired = gather(Side("", [anchor]), Side("", [run]), only=run.condition)
        if comparison.obstacles:
            point.untested = comparison.obstacles[0]
            return []
        tested, point.broken = paired, comparison.broken + comparison.unjudged
    if len(earlier) >= FEWEST_EARLIER:
        done = {change.metric for change, _ in tested}
        tested += [test for test in _unpaired(run, earlier[:MOST_EARLIER]) if test[0].metric not in done]
    elif anchor is None:
        point.untested = why_not if earlier else "it starts the series"
    return tested


def _unpaired(run: SavedRun, earlier: Sequence[SavedRun]) -> Iterator[tuple[Change, Evidence]]:
    scores, before = run.result.conditions[run.condition], [r.result.conditions[r.condition] for r in earlier]
    if scores.status != "complete" or any(one.emulated for one in (scores, *before)):
        return
    for metric in compared_metrics():
        now, then = Reading.of(metric, [scores]), Reading.of(metric, before)
        change = Change(condition=run.condition, metric=metric, baseline=then, candidate=now)
        if then.value is None or now.floor is None or change.sign is None:
            continue
        values = [one.metrics[metric] or 0 for one in before]
        yield change, against_earlier(now.floor, values, _least_spread(metric, then.value, scores.requests))


def _least_spread(metric: str, mean: float, requests: int) -> float:
    """A few runs that happen to agree do not show that there is no noise."""
    if METRICS[metric].unit != "share":
        return 0.02 * mean
    share = (min(mean, 1) * requests + 1) / (requests + 2)
    binomial = math.sqrt(share * (1 - share) / max(1, requests))
    return max(binomial, 0.02 * mean) if mean > 1 else binomial  # Inserted words take `wer` past 100%.
