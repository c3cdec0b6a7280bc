"""A rate that changes over time, with a ramp and bursts."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from testbed.spec.arrivals import Spell
from testbed.spec.load import Load


class Segment(NamedTuple):
    """A time in which the rate is steady, or changes in a straight line."""

    start: float
    end: float
    rate: float
    slope: float

    @property
    def requests(self) -> float:
        span = self.end - self.start
        return span * (self.rate + self.slope * span / 2)

    def time_of(self, requests: float) -> float:
        rate_then = math.sqrt(max(0, self.rate**2 + 2 * self.slope * requests))
        return self.start + 2 * requests / (self.rate + rate_then)


def rate_segments(load: Load, rate: float, duration: float, bursts: list[Spell]) -> list[Segment]:
    ramp_start, ramp_end, final = duration, math.inf, rate
    if (ramp := load.ramp) is not None:
        ramp_start, ramp_end, final = ramp.at, ramp.at + ramp.lasts if ramp.lasts else duration, ramp.to
    times = {0, duration, ramp_start, ramp_end, *(edge for b in bursts for edge in (b.start, b.end))}
    edges = sorted(time for time in times if time <= duration)
    bursting: dict[float, float] = {}  # By a segment's start. Of bursts that overlap, the highest holds.
    for burst in sorted(bursts, key=lambda burst: burst.rate):
        covered = edges[bisect_left(edges, burst.start) : bisect_left(edges, burst.end)]
        bursting |= dict.fromkeys(covered, burst.rate)

    def segment(start: float, end: float) -> Segment:
        middle = (start + end) / 2
        if start in bursting:
            return Segment(start, end, bursting[start], 0)
        if not ramp_start < middle < ramp_end:
            return Segment(start, end, rate if middle < ramp_start else final, 0)
        slope = (final - rate) / (ramp_end - ramp_start)
        return Segment(start, end, rate + slope * (start - ramp_start), slope)

    return [segment(*span) for span in pairwise(edges)]


def retimed(counts: Iterable[float], parts: list[Segment]) -> Iterator[float]:
    """Takes arrivals at one a second, and gives the time by which the changing rate has sent as many."""
    remaining = iter(parts)
    part, before = next(remaining), 0.0
    for requests in counts:
        while requests >= before + part.requests:
            before += part.requests
            if (following := next(remaining, None)) is None:
                return
            part = following
        yield round(part.time_of(requests - before), 6)
