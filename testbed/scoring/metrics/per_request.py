"""Metrics to which each request gives one number. The value, its interval and `compare`'s test follow."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from testbed.scoring.intervals import ranks, wilson
from testbed.scoring.measure import NO_REQUESTS, Measure
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.once import once
from testbed.scoring.recording.tables import Table, Times


@dataclass(frozen=True)
class Share:
    """The mean of a number from 0 to 1."""

    of: Callable[[Table], NDArray[Any]]  # NaN for a request that is left out.
    if_none_counts: str = ""
    obstacle: Callable[[Stretch], Measure | None] = lambda _: None

    def __call__(self, stretch: Stretch) -> Measure:
        return self.obstacle(stretch) or self.over(stretch.requests)

    def over(self, requests: Table) -> Measure:
        values = self.of(requests)
        if values.dtype != bool:
            values = values[~np.isnan(values)]
        if not len(values):
            return Measure(reason=self.if_none_counts) if len(requests) else NO_REQUESTS
        # No number between 0 and 1 varies more than one that is always 0 or 1, so this errs on the wide side.
        mean = float(values.sum()) / len(values)
        return Measure(mean, interval=wilson(mean, len(values)))


class Waits(NamedTuple):
    times: Times  # NaN for a request that is left out.
    cut_short: NDArray[np.bool_]  # By the deadline, so that the true time is longer.

    def in_order(self) -> tuple[Times, Times]:
        """All that count, and those that were not cut short."""
        counted = ~np.isnan(self.times)
        return np.sort(self.times[counted]), np.sort(self.times[counted & ~self.cut_short])


@dataclass(frozen=True)
class Percentile:
    """By nearest rank, so the value and each end of its interval is a time that some request really had."""

    of: Callable[[Table], Waits]
    percent: int
    if_none_counts: Callable[[Table], Measure]

    def __call__(self, stretch: Stretch) -> Measure:
        return self._pick(*_in_order(stretch, self.of)) or self.if_none_counts(stretch.requests)

    def over(self, requests: Table) -> Measure:
        return self._pick(*self.of(requests).in_order()) or self.if_none_counts(requests)

    def _pick(self, times: Times, whole: Times) -> Measure | None:
        if not len(times):
            return None
        rank = math.ceil(len(times) * self.percent / 100) - 1
        value, interval = float(times[rank]), None
        if self.percent < 100:
            low, high = ranks(len(times), self.percent / 100)
            # A time that was cut short can only be a lower end.
            interval = (
                float(times[low - 1]) if low else 0.0,
                float(whole[high - 1]) if high <= len(whole) else None,
            )
        if rank < len(whole) and whole[rank] == value:
            return Measure(value, interval=interval)
        return Measure(value, value, "timeouts count at the deadline", interval=interval)


@once
def _in_order(stretch: Stretch, waits: Callable[[Table], Waits]) -> tuple[Times, Times]:
    return waits(stretch.requests).in_order()
