"""How far rates and percentiles may lie from what a much longer run would show, at 95% confidence.

SciPy is imported where it is used, and only `scipy.special`: `scipy.stats` would add a second to every run.
"""

import math
from bisect import bisect_left
from functools import lru_cache

Interval = tuple[float, float | None]  # None: the samples set no upper end.

TAIL = 0.025
_Z = 1.959964


def wilson(share: float, count: int) -> tuple[float, float]:
    """Wilson's score interval. SciPy's takes only whole numbers of successes, and a mean score has none."""
    pull = _Z**2 / count
    share = min(max(share, 0), 1)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return max(0.0, round(low, 9)), min(1.0, round(high, 9))


@lru_cache(maxsize=4096)
def ranks(count: int, share: float) -> tuple[int, int]:
    """The ranks, from 1, of the samples that enclose a percentile. 0 or `count + 1` where none does.

    The number of samples below the true percentile is binomial, whatever their distribution.
    """
    from scipy.special import bdtr

    def at_most(below: int) -> float:
        return float(bdtr(below, count, share))

    return bisect_left(range(count), TAIL, key=at_most), bisect_left(range(count), 1 - TAIL, key=at_most) + 1
