"""A metric's value, with what is known of it where it could not be measured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from testbed.scoring.intervals import Interval


@dataclass(frozen=True)
class Measure:
    value: float | None = None
    at_least: float | None = None  # Set where the true value is known only to be no less than this.
    reason: str | None = None  # Why the value is missing, or only a bound.
    low: float | None = None  # Set where the true value lies between this and `value`.
    interval: Interval | None = None  # Where chance may have moved it.
    at_most: float | None = None  # Set where a missing value is known to be no more than this.


NO_REQUESTS = Measure(reason="no request was scheduled")
NO_FAULT = Measure(reason="the condition has no fault")


def worst(measures: Sequence[Measure]) -> Measure:
    """The greatest of some measures. If one is unknown then so is the greatest, but for its bounds."""
    unknown = [measure for measure in measures if measure.value is None]
    floor = max(map(_floor, measures))
    if not unknown:
        highest = max(measures, key=lambda measure: measure.value or 0)
        return replace(highest, low=floor if floor < (highest.value or 0) else None)
    ceilings = [measure.at_most if measure.value is None else measure.value for measure in measures]
    ceiling = None if None in ceilings else max(each or 0.0 for each in ceilings)
    return Measure(None, floor if floor > 0 else None, max(unknown, key=_floor).reason, at_most=ceiling)


def _floor(measure: Measure) -> float:
    return (measure.value or measure.at_least or 0.0) if measure.low is None else measure.low
