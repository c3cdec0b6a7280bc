"""Sums up runs of one scenario that differ in their seeds."""

import math
from collections.abc import Iterable, Sequence

from pydantic import BaseModel

from testbed.errors import ExitCode
from testbed.experiments.comparing.changes import Reading
from testbed.experiments.comparing.noise import mean_interval
from testbed.experiments.comparing.saved import distrust
from testbed.scoring.remark import Prose
from testbed.scoring.result import Result, Scores, Verdict
from testbed.spec.metrics import METRICS

# One sound run that failed is not undone by another that was inconclusive.
_PRECEDENCE = (ExitCode.INTERRUPTED, ExitCode.BROKEN, ExitCode.FAIL, ExitCode.INCONCLUSIVE)


def overall(codes: Iterable[ExitCode]) -> ExitCode:
    present = set(codes)
    return next((code for code in _PRECEDENCE if code in present), ExitCode.PASS)


class Spread(BaseModel):
    mean: Reading
    least: Reading
    most: Reading
    runs: int  # Those that are trusted, and measured it.
    interval: tuple[float, float] | None  # For the mean, at 95%.


class Repeat(BaseModel):
    run: Prose
    seed: int
    verdict: Verdict
    failed_gates: list[Prose]
    left_out: Prose | None


class Repeats(BaseModel):
    format: int = 1
    verdict: Verdict
    runs: list[Repeat]
    conditions: dict[str, dict[str, Spread]]


def summarise(runs: Sequence[tuple[str, Result]], planned: int) -> Repeats:
    verdicts = {result.verdict for _, result in runs} | ({"inconclusive"} if len(runs) < planned else set())
    trusted = [result for _, result in runs if not distrust(result)]
    conditions = {}
    for name in trusted[0].conditions if trusted else ():
        played = [r.conditions[name] for r in trusted if r.conditions[name].status == "complete"]
        spreads = {metric: _spread(metric, played) for metric in METRICS}
        conditions[name] = {metric: spread for metric, spread in spreads.items() if spread is not None}
    return Repeats(
        verdict="fail" if "fail" in verdicts else "inconclusive" if "inconclusive" in verdicts else "pass",
        runs=[
            Repeat(
                run=path,
                seed=result.seed,
                verdict=result.verdict,
                failed_gates=[gate.text for gate in result.gates if gate.verdict == "fail"],
                left_out=distrust(result),
            )
            for path, result in runs
        ],
        conditions=conditions,
    )


def _spread(metric: str, played: Sequence[Scores]) -> Spread | None:
    known = [scores for scores in played if Reading.of(metric, [scores]).floor is not None]
    if not known:
        return None
    readings = sorted((Reading.of(metric, [scores]) for scores in known), key=lambda r: r.floor or 0)
    mean, most, interval = Reading.of(metric, known), readings[-1], None
    values = [reading.value for reading in readings if reading.value is not None]
    if mean.value is None:
        most = Reading(at_least=most.floor)
    elif len(set(values)) > 1:  # Runs that all agree would give an interval of no width, and false comfort.
        low, high = mean_interval(values)
        is_capped = METRICS[metric].unit == "share" and max(values) <= 1
        interval = (max(0.0, low), min(1.0 if is_capped else math.inf, high))
    return Spread(mean=mean, least=readings[0], most=most, runs=len(known), interval=interval)
