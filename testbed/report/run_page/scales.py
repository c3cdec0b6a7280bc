"""Turns values into places on a chart, and chooses the ticks."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class Scale:
    """Maps `low` to `start` and `high` to `end`. What lies outside stands at the nearer edge."""

    low: float
    high: float
    start: float
    end: float
    is_log: bool = False

    def all(self, values: ArrayLike) -> Numbers:
        inside = np.clip(np.asarray(values, dtype=float), self.low, self.high)
        if self.is_log:
            shares = np.log(inside / self.low) / math.log(self.high / self.low)
        else:
            shares = (inside - self.low) / (self.high - self.low)
        places: Numbers = np.round(self.start + shares * (self.end - self.start), 1)
        return places

    def __call__(self, value: float) -> float:
        return float(self.all(value))

    def ticks(self, most: int) -> list[float]:
        if self.is_log:
            powers = range(math.ceil(math.log10(self.low) - 1e-9), math.floor(math.log10(self.high)) + 1)
            if self.high / self.low < 200 and most > 6:
                ticks = (step * 10.0**power for power in powers for step in (1, 2, 5))
                return [tick for tick in ticks if tick <= self.high]
            return [10.0**power for power in powers[:: math.ceil(len(powers) / most) or 1]]
        step = round_up((self.high - self.low) / most)
        return [round(step * index, 9) for index in range(int(self.high / step + 1e-9) + 1)]


def round_up(value: float) -> float:
    """The next of 1, 2, 5, 10, 20..."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(power * step for step in (1, 2, 5, 10) if power * step >= value * (1 - 1e-9))


def steps(xs: Numbers, ys: Numbers) -> str:
    """An SVG path on which `ys[i]` holds from `xs[i]` to `xs[i + 1]`. It breaks where `ys` is NaN."""
    parts: list[str] = []
    last = math.nan
    for start, end, y in zip(xs[:-1].tolist(), xs[1:].tolist(), ys.tolist(), strict=True):
        if y == last:
            parts.pop()
        elif not math.isnan(y):
            parts.append(f"M{start:g} {y:g}" if math.isnan(last) else f"V{y:g}")
        if not math.isnan(y):
            parts.append(f"H{end:g}")
        last = y
    return "".join(parts)
