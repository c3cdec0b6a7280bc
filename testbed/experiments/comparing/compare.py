"""Sets candidates against a baseline. A side is one run, or several with a seed each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from testbed.errors import ExitCode, InputError
from testbed.experiments.comparing import obstacles
from testbed.experiments.comparing.changes import Change, Reading, compared_metrics, settle
from testbed.experiments.comparing.noise import Evidence, paired_requests, paired_runs
from testbed.experiments.comparing.obstacles import RunPair
from testbed.experiments.comparing.pairs import PAIRED_METRICS, Pairs, Unpaired, pair_requests
from testbed.experiments.comparing.saved import SavedRun, find_runs, scored_like
from testbed.scoring.remark import Prose
from testbed.spec.metrics import METRICS

FEWEST_RUNS = 3  # To test a metric of which a run has only one value.
_TOO_LARGE_TO_PASS = 0.25  # A fall in success_rate that the test cannot tell from chance.

Tested = list[tuple[Change, Evidence]]


@dataclass(frozen=True)
class Side:
    label: str
    runs: list[SavedRun]


class Comparison(BaseModel):
    baseline: Prose
    candidate: Prose
    verdict: Literal["regression", "no_regression", "inconclusive"] = "inconclusive"
    comparable: bool = False
    seeds: list[int] = []  # Of the runs that were paired.
    requests: int = 0
    changes: list[Change] = []
    broken: list[Prose] = []  # Gates and other checks that held in the baseline, and now fail.
    unjudged: list[Prose] = []  # Gates that passed in the baseline, and are now inconclusive.
    obstacles: list[Prose] = []  # Why no verdict can be given.
    notes: list[Prose] = []


class Comparisons(BaseModel):
    format: int = 1
    comparisons: list[Comparison]

    @property
    def exit_code(self) -> ExitCode:
        verdicts = {comparison.verdict for comparison in self.comparisons}
        if "regression" in verdicts:
            return ExitCode.FAIL
        return ExitCode.INCONCLUSIVE if "inconclusive" in verdicts else ExitCode.PASS


def read_side(path: Path) -> Side:
    runs, unreadable = find_runs(path)
    if unreadable:
        raise InputError(f"{unreadable[0].run}: {unreadable[0].reasons[0]}")
    if len({run.plan.seed for run in runs}) < len(runs) or not obstacles.are_repeats(runs):
        raise InputError(
            f"{path} holds {len(runs)} runs that are not repeats of one test, each with its own seed;"
            " name one of them, or use `testbed trend`"
        )
    return Side(str(path), runs)


def compare_sides(baseline: Side, candidates: Sequence[Side]) -> Comparisons:
    gathered = [gather(baseline, candidate) for candidate in candidates]
    settle([test for _, tested in gathered for test in tested])
    for comparison, _ in gathered:
        _conclude(comparison)
    return Comparisons(comparisons=[comparison for comparison, _ in gathered])


def gather(baseline: Side, candidate: Side, only: str | None = None) -> tuple[Comparison, Tested]:
    """The changes, and the evidence on those that can be tested, yet to be settled."""
    comparison = Comparison(baseline=baseline.label, candidate=candidate.label)
    candidate = Side(candidate.label, [scored_like(run, baseline.runs[0]) for run in candidate.runs])
    pairs, left_out = obstacles.pair_runs(baseline.runs, candidate.runs)
    (comparison.notes if pairs else comparison.obstacles).extend(left_out)
    comparison.seeds = [ours.plan.seed for ours, _ in pairs]
    ours, theirs = (side.runs[0].plan.conditions for side in (baseline, candidate))
    shared = [name for name in ours if name in theirs and only in (None, name)]
    if not shared:
        comparison.obstacles.append("they have no condition in common")
    comparison.notes += [f"only one side played {name}" for name in ours | theirs if name not in shared]
    tested: Tested = []
    for name in shared:
        requests = _paired(comparison, pairs, name)
        comparison.requests += sum(len(one.baseline) for one in requests)
        sides = [list(runs) for runs in zip(*pairs, strict=True)] or [baseline.runs, candidate.runs]
        for change in _changes(sides[0], sides[1], name):
            comparison.changes.append(change)
            evidence = _evidence(change, pairs, requests)
            if isinstance(evidence, str):
                change.reason = evidence
            else:
                tested.append((change, evidence))
    if pairs:
        comparison.broken = list(obstacles.newly_broken(pairs))
        comparison.unjudged = list(obstacles.newly_unjudged(pairs))
        comparison.notes += obstacles.cautions(pairs)
    return comparison, tested


def _paired(comparison: Comparison, pairs: list[RunPair], name: str) -> list[Pairs]:
    if not pairs:
        return []
    unlike_requests = obstacles.unlike_requests(pairs[0], name)
    comparison.obstacles += unlike_requests + obstacles.unlike_conditions(pairs, name)
    if unlike_requests:
        return []
    played = [pair for pair in pairs if all(run.result.conditions[name].status == "complete" for run in pair)]
    if len(played) < len(pairs):
        comparison.notes.append(f"{name}: a system did not start, so the requests are not compared")
        return []
    try:
        return [pair_requests(ours, theirs, name) for ours, theirs in pairs]
    except Unpaired as error:
        comparison.obstacles.append(str(error))
        return []


def _changes(ours: list[SavedRun], theirs: list[SavedRun], name: str) -> Iterator[Change]:
    sides = [[run.result.conditions[name] for run in runs] for runs in (ours, theirs)]
    windows = [w for w in sides[0][0].during if all(w in c.during for side in sides for c in side)]
    rows: list[tuple[str, str | None]] = [(metric, None) for metric in compared_metrics()]
    rows[1:1] = [("success_rate", window) for window in windows]
    for metric, during in rows:
        before, after = (Reading.of(metric, [c.during[during] if during else c for c in s]) for s in sides)
        if before.floor is not None or after.floor is not None:
            yield Change(condition=name, metric=metric, during=during, baseline=before, candidate=after)


def _evidence(change: Change, pairs: list[RunPair], requests: list[Pairs]) -> Evidence | str:
    """Or why there is none."""
    if not requests:
        return "the requests could not be paired"
    sides = [[run.result.conditions[change.condition] for run in pair] for pair in pairs]
    if METRICS[change.metric].unit != "share" and any(c.emulated for pair in sides for c in pair):
        return "it was measured under qemu"
    if change.baseline.floor is None or change.candidate.floor is None:
        return "one side is unmeasured"
    if change.sign is None:
        return "a lower bound leaves the order open"
    if change.metric in PAIRED_METRICS:
        return paired_requests([one.differences(change.metric, change.during) for one in requests])
    if len(pairs) < FEWEST_RUNS:
        return f"a run gives one value, so it takes --repeat {FEWEST_RUNS} or more"
    # Where the order is known, a lower bound stands only on the greater side, and understates the change.
    floors = [[Reading.of(change.metric, [c]).floor or 0 for c in pair] for pair in sides]
    return paired_runs([after - before for before, after in floors])


def _conclude(comparison: Comparison) -> None:
    if comparison.obstacles:
        return
    comparison.comparable = True
    if comparison.broken or any(change.finding == "worse" for change in comparison.changes):
        comparison.verdict = "regression"
        return
    comparison.obstacles += comparison.unjudged
    for change in comparison.changes:
        is_headline = change.metric == "success_rate" and change.during is None and change.is_for_the_worse
        if is_headline and change.size >= _TOO_LARGE_TO_PASS:
            comparison.obstacles.append(
                f"{change.condition}: success_rate fell far, but in too few requests or bursts to be sure;"
                " run both with --repeat 5"
            )
    if not comparison.requests:
        comparison.obstacles.append("no request was played on both sides")
    if not comparison.obstacles:
        comparison.verdict = "no_regression"
