"""When each request starts and which row it takes.

Times, rows and warm-up each draw on a generator of their own, so that changing one leaves the others
as they were. Only `random()` is used: Python promises its sequence across versions.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import count, cycle, islice, repeat, takewhile
from random import Random

from testbed.errors import InputError
from testbed.spec.arrivals import Replay, Spell
from testbed.spec.load import MOST_REQUESTS, Load
from testbed.workload.arrivals.routes import takes_body
from testbed.workload.arrivals.trace import Arrival, ArrivalTrace, arrivals_in, read_arrivals
from testbed.workload.rates import rate_segments, retimed
from testbed.workload.workload import Schedule


class Scheduler:
    """The times of a load's requests, for each of its labels: one for each site that plays it."""

    def __init__(
        self,
        load: Load,
        labels: list[str],
        seed: int,
        warmup: float,
        duration: float,
        bursts: Sequence[Spell] = (),
    ) -> None:
        """`bursts` are those of the timeline, beside the load's own."""
        self._load, self._seed = load, seed
        trace = read_arrivals(load.arrivals) if isinstance(load.arrivals, Replay) else None
        self._rate = load.rate or (trace.rate if trace else 0)
        self.notes = list(trace.notes) if trace else []
        if trace and not load.rate and (doubt := trace.doubt_of_unit(duration)):
            self.notes.append(doubt)
        self._bursts = [*bursts, *(spell for burst in load.bursts for spell in burst.spells(duration))]
        self._segments = rate_segments(load, self._rate, duration, self._bursts)
        expected = self._rate * warmup + sum(segment.requests for segment in self._segments)
        self._refuse_above_limit(round(expected * len(labels)))
        self._scored: list[Schedule] = []
        self._warmup: list[Schedule] = []
        arrivals = self._replayed(trace, labels, duration) if trace else map(self._drawn, labels)
        for label, own in zip(labels, arrivals, strict=True):
            times, routes = [], []
            for at, route in islice(own, 2 * MOST_REQUESTS // len(labels)):
                if at >= duration:
                    break
                times.append(at)
                routes += [route] if route else []
            self._scored.append(Schedule(times=times, routes=routes))
            before_zero = takewhile(lambda at: at <= warmup, self._steady(label, "warmup", self._rate))
            times = [-at for at in before_zero if at > 0][::-1]
            self._warmup.append(Schedule(times=times, routes=list(islice(cycle(routes), len(times)))))
        if trace is not None:  # Its start may be far busier than its average.
            self._refuse_above_limit(sum(len(each.times) for each in self._scored + self._warmup))

    def scored(self, row_count: int) -> list[Schedule]:
        return _with_rows(self._scored, self._rows(row_count))

    def warmup(self, row_count: int) -> list[Schedule]:
        # Rows come from the far end of the order, so that a cache learns as few scored answers as possible.
        has_any = any(schedule.times for schedule in self._warmup)
        order = list(islice(self._rows(row_count), row_count or 1)) if has_any else []
        return _with_rows(self._warmup, cycle(reversed(order)))

    def _refuse_above_limit(self, requests: int) -> None:
        if requests > MOST_REQUESTS:
            raise InputError(
                f"load {self._load.name!r}: {requests:,} requests are above the limit of {MOST_REQUESTS:,};"
                " lower its rate or shorten the run"
            )

    def _generator(self, label: str, purpose: str) -> Random:
        return Random(f"{self._seed}/{label}/{purpose}")

    def _drawn(self, label: str) -> Iterator[tuple[float, str | None]]:
        if self._load.ramp is None and not self._bursts:
            return zip(self._steady(label, "times", self._rate), repeat(None))
        return zip(retimed(self._steady(label, "times", 1), self._segments), repeat(None))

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

    def _replayed(
        self, trace: ArrivalTrace, labels: list[str], duration: float
    ) -> Iterator[Iterator[tuple[float, str | None]]]:
        # Copies of a site each start somewhere else in the trace, or they would all send at once.
        starts = tuple(
            0 if label == self._load.name else self._generator(label, "times").random() * trace.period
            for label in labels
        )
        scale = trace.rate / self._rate
        arrivals = arrivals_in(trace, starts, duration / scale)
        return (_laps(arrivals, trace.period, start, scale) for start in starts)

    def _rows(self, row_count: int) -> Iterator[int | None]:
        if not row_count:
            yield from repeat(None)
        generator = self._generator(self._load.name, "rows")
        while True:
            yield from sorted(range(row_count), key=lambda _: generator.random())


def _laps(arrivals: list[Arrival], period: float, start: float, scale: float) -> Iterator[Arrival]:
    for lap in count():
        shift = lap * period - start
        yield from (Arrival(round((at + shift) * scale, 6), to) for at, to in arrivals if at + shift >= 0)


def _with_rows(schedules: list[Schedule], rows: Iterator[int | None]) -> list[Schedule]:
    """Rows go out in order of time, so that the sites together use each before any repeats."""
    taken: list[list[int | None]] = [[] for _ in schedules]
    for _, site in sorted((at, site) for site, own in enumerate(schedules) for at in own.times):
        routes = schedules[site].routes
        taken[site].append(next(rows) if not routes or takes_body(routes[len(taken[site])]) else None)
    return [own.model_copy(update={"rows": taken[site]}) for site, own in enumerate(schedules)]
