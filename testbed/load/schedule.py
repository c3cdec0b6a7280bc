"""When each request starts and which row it takes.

Times, rows and warm-up each draw on a generator of their own, so that changing one leaves the others
as they were. Only `random()` is used: Python promises its sequence across versions.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import count, cycle, islice, repeat, takewhile
from random import Random

from testbed.load.workload import Schedule
from testbed.scenario.load import Load


def scored_schedule(load: Load, seed: int, duration: float, row_count: int) -> Schedule:
    times = list(takewhile(lambda at: at < duration, _times(load, _generator(load, seed, "times"))))
    return Schedule(times=times, rows=list(islice(_rows(load, seed, row_count), len(times))))


def warmup_schedule(load: Load, seed: int, warmup: float, row_count: int) -> Schedule:
    before_zero = takewhile(lambda at: at <= warmup, _times(load, _generator(load, seed, "warmup")))
    times = [-at for at in before_zero if at > 0][::-1]
    # Rows come from the far end of the order, so that a cache learns as few scored answers as possible.
    order = list(islice(_rows(load, seed, row_count), row_count or 1)) if times else []
    return Schedule(times=times, rows=list(islice(cycle(reversed(order)), len(times))))


def _generator(load: Load, seed: int, purpose: str) -> Random:
    return Random(f"{seed}/{load.name}/{purpose}")


def _times(load: Load, generator: Random) -> Iterator[float]:
    if load.arrivals == "even":
        # As a float, 1/min would put its second request just before the minute.
        rate = Fraction(load.rate).limit_denominator(3_600_000) or Fraction(load.rate)
        yield from (number * rate.denominator / rate.numerator for number in count())
    else:
        at = 0.0
        while True:
            at -= math.log(1 - generator.random()) / load.rate
            yield round(at, 6)


def _rows(load: Load, seed: int, row_count: int) -> Iterator[int | None]:
    if not row_count:
        yield from repeat(None)
    generator = _generator(load, seed, "rows")
    while True:
        yield from sorted(range(row_count), key=lambda _: generator.random())
