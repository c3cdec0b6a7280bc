"""How fast a shaper sends: a fixed rate, or a recorded trace that loops."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from itertools import accumulate

OPPORTUNITY_BYTES = 1500
_ROUNDING = 1e-6  # More than a float loses of the clock, on a host that has been up for years.


class Pace(ABC):
    origin = 0.0  # The clock's time at the start of a trace.

    @abstractmethod
    def finish(self, start: float, size: float) -> float:
        """When `size` bytes, begun at `start`, have been sent."""

    @abstractmethod
    def capacity(self, now: float) -> float | None:
        """Bits a second; None if unlimited."""

    def delay(self, now: float, configured: float) -> float:
        return configured

    def restart(self, origin: float) -> None:
        self.origin = origin


class FixedRate(Pace):
    def __init__(self, rate: float | None) -> None:
        self._rate = rate

    def finish(self, start: float, size: float) -> float:
        return start if self._rate is None else start + size * 8 / self._rate

    def capacity(self, now: float) -> float | None:
        return self._rate


class Opportunities(Pace):
    """Mahimahi's model: each time is one chance to send 1500 bytes, and an unused chance is lost."""

    def __init__(self, times: list[float]) -> None:
        self._times = times
        self._chance: float = -math.inf  # The chance last used, counted across loops, and what is left of it.
        self._left = 0.0

    def _first_from(self, now: float) -> int:
        # A loop's last chance falls on its very end, so that instant belongs to the loop that it closes.
        elapsed = now - self.origin - _ROUNDING
        loops, within = divmod(elapsed, self._times[-1])
        return int(loops) * len(self._times) + bisect_left(self._times, within)

    def finish(self, start: float, size: float) -> float:
        first = self._first_from(start)
        if first > self._chance:
            self._chance, self._left = first, OPPORTUNITY_BYTES
        further = max(0, math.ceil((size - self._left) / OPPORTUNITY_BYTES))
        self._chance += further
        self._left += further * OPPORTUNITY_BYTES - size
        loops, index = divmod(int(self._chance), len(self._times))
        return max(start, self.origin + loops * self._times[-1] + self._times[index])

    def capacity(self, now: float) -> float:
        return (self._first_from(now + 0.25) - self._first_from(now - 0.25)) * OPPORTUNITY_BYTES * 8 / 0.5

    def restart(self, origin: float) -> None:
        super().restart(origin)
        self._chance = -math.inf


class Steps(Pace):
    """A rate, and perhaps a round trip, that holds until each of `ends`."""

    def __init__(self, ends: list[float], rates: list[float], rtts: list[float] | None) -> None:
        self._edges = [0.0, *ends]
        self._rates = rates
        self._rtts = rtts
        spans = zip(self._edges, ends, rates, strict=False)
        self._bits = [0.0, *accumulate((end - start) * rate for start, end, rate in spans)]

    def _locate(self, now: float) -> tuple[float, float, int]:
        loops, within = divmod(now - self.origin, self._edges[-1])
        return loops, within, min(bisect_right(self._edges, within), len(self._rates)) - 1

    def finish(self, start: float, size: float) -> float:
        loops, within, step = self._locate(start)
        target = self._bits[step] + (within - self._edges[step]) * self._rates[step] + size * 8
        more_loops = math.ceil(target / self._bits[-1]) - 1
        target -= more_loops * self._bits[-1]
        step = min(max(bisect_left(self._bits, target), 1), len(self._rates)) - 1
        within = self._edges[step] + (target - self._bits[step]) / (self._rates[step] or math.inf)
        return max(start, self.origin + (loops + more_loops) * self._edges[-1] + within)

    def capacity(self, now: float) -> float:
        return self._rates[self._locate(now)[2]]

    def delay(self, now: float, configured: float) -> float:
        return configured if self._rtts is None else self._rtts[self._locate(now)[2]] / 2
