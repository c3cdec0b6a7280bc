"""When each request starts and which row it takes.

Times, rows and warm-up each draw on a generator of their own, so that changing one leaves the others
as they were. Only `random()` is used: Python promises its sequence across versions.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import count, cycle, islice, repeat, takewhile
from random import Random

from testbed.errors import InputError
from testbed.spec.arrivals import Replay
from testbed.spec.load import MOST_REQUESTS, Load
from testbed.workload.arrival_trace import ArrivalTrace, read_arrivals
from testbed.workload.rates import rate_segments, retimed
from testbed.workload.workload import Schedule


class Scheduler:
    """The times of a load's requests, for each of its labels: one for each site that plays it."""

    def __init__(self, load: Load, labels: list[str], seed: int, warmup: float, duration: float) -> None:
        self._load, self._seed = load, seed
        self._trace = read_arrivals(load.arrivals) if isinstance(load.arrivals, Replay) else None
        self._rate = load.rate or (self._trace.rate if self._trace else 0)
        self._segments = rate_segments(load, self._rate, duration)
        expected = self._rate * warmup + sum(segment.requests for segment in self._segments)
        self._refuse_above_limit(round(expected * len(labels)))
        self._scored, self._warmup = [], []
        for label in labels:
            times = takewhile(lambda at: at < duration, self._times(label))
            self._scored.append(list(islice(times, 2 * MOST_REQUESTS // len(labels))))
            before_zero = takewhile(lambda at: at <= warmup, self._steady(label, "warmup", self._rate))
            self._warmup.append([-at for at in before_zero if at > 0][::-1])
        if self._trace is not None:  # Its start may be far busier than its average.
            self._refuse_above_limit(sum(map(len, self._scored + self._warmup)))

    def scored(self, row_count: int) -> list[Schedule]:
        return _with_rows(self._scored, self._rows(row_count))

    def warmup(self, row_count: int) -> list[Schedule]:
        # Rows come from the far end of the order, so that a cache learns as few scored answers as possible.
        order = list(islice(self._rows(row_count), row_count or 1)) if any(self._warmup) else []
        return _with_rows(self._warmup, cycle(reversed(order)))

    def _refuse_above_limit(self, requests: int) -> None:
        if requests > MOST_REQUESTS:
            raise InputError(
                f"load {self._load.name!r}: {requests:,} requests are above the limit of {MOST_REQUESTS:,};"
                " lower its rate or shorten the run"
            )

    def _generator(self, label: str, purpose: str) -> Random:
        return Random(f"{self._seed}/{label}/{purpose}")

    def _times(self, label: str) -> Iterator[float]:
        if self._trace is not None:
            return self._replayed(self._trace, label)
        if self._load.ramp is None and not self._load.bursts:
            return self._steady(label, "times", self._rate)
        return retimed(self._steady(label, "times", 1), self._segments)

    def _steady(self, label: str, purpose: str, rate: float) -> Iterator[float]:
        if self._load.arrivals == "even":
            # As a float, 1/min would put its second request just before the minute.
            exact = Fraction(rate).limit_denominator(3_600_000) or Fraction(rate)
            yield from (number * exact.denominator / exact.numerator for number in count())
        else:
            at, generator = 0.0, self._generator(label, purpose)
            while True:
                at -= math.log(1 - generator.random()) / rate
                yield round(at, 6)

    def _replayed(self, trace: ArrivalTrace, label: str) -> Iterator[float]:
        # Copies of a site each start somewhere else in the trace, or they would all send at once.
        start = 0 if label == self._load.name else self._generator(label, "times").random() * trace.period
        scale = trace.rate / self._rate
        for lap in count():
            shift = lap * trace.period - start
            yield from (round((at + shift) * scale, 6) for at in trace.times if at + shift >= 0)

    def _rows(self, row_count: int) -> Iterator[int | None]:
        if not row_count:
            yield from repeat(None)
        generator = self._generator(self._load.name, "rows")
        while True:
            yield from sorted(range(row_count), key=lambda _: generator.random())


def _with_rows(times: list[list[float]], rows: Iterator[int | None]) -> list[Schedule]:
    """Rows go out in order of time, so that the sites together use each before any repeats."""
    taken: list[list[int | None]] = [[] for _ in times]
    for _, site in sorted((at, site) for site, own in enumerate(times) for at in own):
        taken[site].append(next(rows))
    return [Schedule(times=own, rows=own_rows) for own, own_rows in zip(times, taken, strict=True)]
