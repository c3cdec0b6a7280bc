"""Fits a board's rates to published timings of language models, and finds the error on what was left out."""

import csv
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from testbed.rig.language.costs import Costs, Rates
from testbed.rig.language.shape import Shape, shape_of

from .model_shapes import BITS, header_of

TYPES = [name for name in BITS if name != "Q2_K"]  # Every Q2_K row fell back to other types.
_MIDDLE_OF_REPLY = 64
_PULL = 0.05  # How strongly a type that few rows speak of is drawn towards the board's other types.


class Timing(NamedTuple):
    board: str
    model: str
    format: str
    threads: int
    measure: str  # `read` or `write`.
    prompt: int
    seconds: float  # A token.

    def predicted(self, rates: Rates) -> float:
        costs = Costs(shape(self.model, self.format), rates, self.threads)
        if self.measure == "read":
            return costs.prompt(self.prompt) / self.prompt
        return costs.step([self.prompt + _MIDDLE_OF_REPLY])


@cache
def shape(model: str, form: str) -> Shape:
    return shape_of(header_of(model, form))


def published(board: str) -> list[Timing]:
    lines = Path(__file__).with_name("language_timings.csv").read_text().splitlines()
    return [
        Timing(board, row["model"], row["format"], int(row["threads"]), measure, prompt, 1 / float(row[name]))
        for row in csv.DictReader(line for line in lines if not line.startswith("#"))
        for name, measure, prompt in (
            ("read", "read", int(row["prompt"])),
            ("write", "write", 0),
            ("write_after", "write", int(row["prompt"])),
        )
        if row["board"] == board and row[name]
    ]


def fit(timings: Sequence[Timing], like: Rates | None = None) -> Rates:
    """Least squares on the logarithms. Where the rows are silent, types compare as they do in `like`."""
    usual = np.log([like.products[name] if like else 1 for name in TYPES])
    has_threads = len({timing.threads for timing in timings}) > 1

    def rates(x: np.ndarray) -> Rates:
        level, attention, bandwidth, overlap, scaling, crowding = x[:6]
        products = dict(zip(TYPES, np.exp(level + usual + x[6:]).tolist(), strict=True))
        threads = (float(scaling), float(crowding)) if has_threads else (1.0, 0.0)
        return Rates(products, *np.exp([attention, bandwidth]).tolist(), 1 + float(np.exp(overlap)), *threads)

    def residuals(x: np.ndarray) -> np.ndarray:
        tried = rates(x)
        errors = np.log([timing.predicted(tried) / timing.seconds for timing in timings])
        return np.concatenate([errors, _PULL * (x[3:] - start[3:])])

    start = np.array([1 if like else 2.5, 1, 1.5, 0.5, 1, 0, *np.zeros(len(TYPES))])
    return rates(least_squares(residuals, start).x)


def left_out(
    timings: Sequence[Timing], group: Callable[[Timing], str], like: Rates | None = None
) -> dict[Timing, float]:
    """Each timing's predicted over its published time, by a fit that saw nothing of its group."""
    ratios = {}
    for name in dict.fromkeys(map(group, timings)):
        rates = fit([timing for timing in timings if group(timing) != name], like)
        ratios |= {t: t.predicted(rates) / t.seconds for t in timings if group(t) == name}
    return ratios
