"""Stretches of time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Span = tuple[float, float]


def merged(spans: Sequence[Span]) -> list[Span]:
    """The stretches of time that any of the spans covers, in order."""
    covered: list[Span] = []
    for start, end in sorted(spans):
        if covered and start <= covered[-1][1] + 1e-9:
            covered[-1] = (covered[-1][0], max(end, covered[-1][1]))
        else:
            covered.append((start, end))
    return covered


def during(times: NDArray[np.float64], spans: list[Span]) -> NDArray[np.bool_]:
    """Which of the times lie in one of the spans, which are in order and do not overlap."""
    return (np.searchsorted(np.ravel(spans), times, side="right") % 2).astype(bool)


def count_during(times: NDArray[np.float64], spans: list[Span]) -> int:
    """Of times that are in order."""
    return int(np.diff(np.searchsorted(times, np.reshape(spans, (-1, 2)))).sum())
