"""A change in one metric: its size, its direction, and what to call it."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal, Self

from pydantic import BaseModel

from testbed.experiments.comparing.noise import ALPHA, Evidence, holm
from testbed.scoring.remark import Prose
from testbed.scoring.result import Scores
from testbed.spec.metrics import METRICS

Finding = Literal["worse", "better", "changed", "unclear", "small", "noise", "untested"]

# A host's speed drifts between runs, which one pair of them cannot reveal. So a change must be this large
# as a share of the lesser value, and in its own unit.
_MARGINS = {"share": (0, 0.005), "seconds": (0.25, 0.05)}
_OTHER_MARGIN = (0.1, 0)


def compared_metrics() -> list[str]:
    return [name for name, metric in METRICS.items() if metric.is_compared]


def direction(metric: str) -> int:
    """1 where more is better, -1 where less is, and 0 where neither is."""
    return {"more": 1, "less": -1, "neither": 0}[METRICS[metric].better]


class Reading(BaseModel):
    """A metric over one or more runs. It has a value, or a lower bound, or neither; never both."""

    value: float | None = None
    at_least: float | None = None

    @classmethod
    def of(cls, metric: str, runs: Sequence[Scores]) -> Self:
        floors = [scores.at_least.get(metric, scores.metrics.get(metric)) for scores in runs]
        known = [floor for floor in floors if floor is not None]
        if len(known) < len(floors):
            return cls()
        is_bound = any(metric in scores.at_least for scores in runs)
        return cls(at_least=fmean(known)) if is_bound else cls(value=fmean(known))

    @property
    def floor(self) -> float | None:
        return self.at_least if self.value is None else self.value


class Change(BaseModel):
    condition: str
    metric: str
    during: str | None = None
    baseline: Reading
    candidate: Reading
    finding: Finding = "untested"
    p: float | None = None  # Adjusted for all that was tested with it.
    reason: Prose | None = None  # Why it is untested.

    @property
    def sign(self) -> int | None:
        """Which way it moved; None where an unmeasured value or a lower bound leaves that open."""
        before, after = self.baseline.floor, self.candidate.floor
        if before is None or after is None:
            return None
        if self.baseline.value is not None and after > before:
            return 1
        if self.candidate.value is not None and after < before:
            return -1
        return None if None in (self.baseline.value, self.candidate.value) else 0

    @property
    def size(self) -> float:
        return abs((self.candidate.floor or 0) - (self.baseline.floor or 0))

    @property
    def is_small(self) -> bool:
        share, least = _MARGINS.get(METRICS[self.metric].unit, _OTHER_MARGIN)
        return self.size < max(least, share * min(self.baseline.floor or 0, self.candidate.floor or 0))

    @property
    def is_for_the_worse(self) -> bool:
        return (self.sign or 0) * direction(self.metric) < 0


def settle(tested: Sequence[tuple[Change, Evidence]]) -> None:
    """Gives each change its finding. Those that can be regressions share one allowance of false alarms."""
    for has_direction in (True, False):
        # Size and chance are judged apart, and every test counts, however its change turned out.
        family = [(change, e) for change, e in tested if bool(direction(change.metric)) == has_direction]
        least = [evidence.least_p for _, evidence in family]
        adjusted = holm([evidence.p for _, evidence in family], least)
        hopeful = holm([evidence.p_if_independent for _, evidence in family], least)
        for (change, evidence), p, p_if_independent in zip(family, adjusted, hopeful, strict=True):
            change.p = float(f"{p:.3g}")
            if min(p, p_if_independent) > ALPHA:
                change.finding = "noise"
            elif change.is_small or change.sign != evidence.sign:
                change.finding = "small"
            elif p > ALPHA:
                change.finding = "unclear"
            elif has_direction:
                change.finding = "worse" if change.is_for_the_worse else "better"
            else:
                change.finding = "changed"
