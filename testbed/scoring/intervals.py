"""How far rates and percentiles may lie from what a much longer run would show, at 95% confidence."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from testbed.scoring import metrics
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Table

Interval = tuple[float, float | None]  # None: the samples set no upper end.

TAIL = 0.025
_Z = 1.959964
_LATENCIES = {"latency_p50": 0.5, "latency_p95": 0.95, "latency_p99": 0.99}
_FIRST_WORDS = {"ttft_p50": 0.5, "ttft_p95": 0.95}


def intervals(requests: Table) -> dict[str, Interval]:
    if not len(requests):
        return {}
    found: dict[str, Interval] = {
        name: wilson(rate.value, len(requests))
        for name, rate in metrics.rates(requests, True).items()
        if rate.value is not None
    }
    scores = requests["score"][~np.isnan(requests["score"])]
    if len(scores):
        # No score between 0 and 1 varies more than one that is always 0 or 1, so this errs on the wide side.
        found["quality"] = wilson(float(scores.mean()), len(scores))
    outcome, latency = requests["outcome"], requests["latency"]
    counted = (outcome != Outcome.DECLINED) & (outcome != Outcome.ERROR)
    timed_out, began = outcome == Outcome.TIMEOUT, ~np.isnan(requests["ttft"])
    found |= _percentiles(_LATENCIES, latency[counted], timed_out[counted])
    streams = requests["streamed"] & (began | timed_out)
    waits = np.where(began[streams], requests["ttft"][streams], latency[streams])
    return found | _percentiles(_FIRST_WORDS, waits, ~began[streams])


def wilson(share: float, count: int) -> tuple[float, float]:
    """Wilson's score interval, which unlike the normal approximation holds up at 0% and 100%."""
    pull = _Z**2 / count
    share = min(max(share, 0), 1)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return max(0.0, round(low, 9)), min(1.0, round(high, 9))


def _percentiles(
    shares: dict[str, float], times: NDArray[np.float64], cut_short: NDArray[np.bool_]
) -> dict[str, Interval]:
    """Each end is a time that some request had. One that was cut short can only be a lower end."""
    if not len(times):
        return {}
    least, whole = np.sort(times), np.sort(times[~cut_short])
    found: dict[str, Interval] = {}
    for name, share in shares.items():
        low, high = ranks(len(least), share)
        found[name] = (
            float(least[low - 1]) if low else 0.0,
            float(whole[high - 1]) if high <= len(whole) else None,
        )
    return found


@lru_cache(maxsize=4096)
def ranks(count: int, share: float) -> tuple[int, int]:
    """The ranks, from 1, of the samples that enclose a percentile. 0 or `count + 1` where none does.

    The number of samples below the true percentile is binomial, whatever their distribution.
    """
    spread = 10 * math.sqrt(count * share * (1 - share)) + 10
    below = np.arange(max(0, int(count * share - spread)), min(count, int(count * share + spread)) + 1)
    steps = np.log((count - below[:-1]) / below[1:] * share / (1 - share))
    log_mass = np.concatenate([[0], np.cumsum(steps)])
    mass = np.exp(log_mass - log_mass.max())
    low, high = below[np.searchsorted(np.cumsum(mass) / mass.sum(), [TAIL, 1 - TAIL])]
    return int(low), int(high) + 1
