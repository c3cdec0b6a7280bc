"""Whether a difference exceeds the noise. `docs/comparing.md` has the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np
from numpy.typing import NDArray

ALPHA = 0.05
RUNS_AS_UNITS = 5  # With this many pairs of runs, their spread measures the noise with no model of bursts.
LONGEST_BURST = 20.0  # Seconds. Requests further apart are taken to be independent.

Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class Differences:
    """One pair of runs: the candidate's value less the baseline's for each request, in order of time."""

    values: Numbers
    at: Numbers
    phases: Sequence[NDArray[np.intp]]  # Ways to number the requests by the faults that they met.
    whole: "Differences | None" = None  # Where these are only part of a run.


@dataclass(frozen=True)
class Evidence:
    """Two-sided p-values."""

    sign: int
    p: float
    p_if_independent: float = 1.0
    least_p: float = 0.0  # Had every difference pointed the same way.


def paired_requests(pairs: Sequence[Differences]) -> Evidence:
    pairs = [pair for pair in pairs if len(pair.values)]
    values = np.concatenate([pair.values for pair in pairs] or [np.empty(0)])
    if not values.any():
        return Evidence(0, 1.0, least_p=1.0)
    total, size, squares = float(values.sum()), float(np.abs(values).sum()), float(values @ values)
    step = size / np.count_nonzero(values)

    def p_value(distance: float, variance: float) -> float:
        return math.erfc(max(0.0, abs(distance) - step) / math.sqrt(2 * variance))

    independent = p_value(total, squares)
    if len(pairs) >= RUNS_AS_UNITS:
        p = max(independent, paired_runs([float(pair.values.mean()) for pair in pairs]).p)
    else:
        variance = squares + sum(map(_added_by_bursts, pairs))
        if len(pairs) > 1:
            apart = [pair.values.sum() - total * len(pair.values) / len(values) for pair in pairs]
            variance = max(variance, float(np.square(apart).sum()) * len(pairs) / (len(pairs) - 1))
        p = p_value(total, variance)
    return Evidence(int(np.sign(total)), p, independent, p_value(size, squares))


def _added_by_bursts(pair: Differences) -> float:
    if not pair.values.any():
        return 0.0
    added = min(_burst_variance(pair, way) for way in pair.phases)
    if (whole := pair.whole) is None:
        return added
    # A part is too short to show its own bursts, so it is taken to be at least as bursty as the whole.
    return max(
        added, _added_by_bursts(whole) * float(pair.values @ pair.values / (whole.values @ whole.values))
    )


def _burst_variance(pair: Differences, phase: NDArray[np.intp]) -> float:
    """What the likeness of neighbouring requests adds to the variance of their sum.

    A difference that holds throughout a fault, or throughout the calm, is the system's reaction to what both
    runs were given, so each phase loses its mean first. What is left comes and goes by itself.
    """
    _, stretch = np.unique(phase, return_inverse=True)
    counts = np.bincount(stretch)
    rest = pair.values - (np.bincount(stretch, pair.values) / counts)[stretch]
    alone = float(rest @ rest)
    # In sums of about a second each, a burst shows even where it touches few of the requests.
    size = max(1, int(len(rest) / max(1.0, pair.at[-1] - pair.at[0])))
    at, rest = pair.at[::size], np.add.reduceat(rest, np.arange(0, len(rest), size))
    count = len(rest)
    reach = max(2, int((np.searchsorted(at, at + LONGEST_BURST) - np.arange(count)).max()))
    spectrum = np.fft.rfft(rest, 2 * count)
    products = np.fft.irfft(spectrum * spectrum.conj())[: reach - reach % 2]
    # Geyer's initial positive sequence: sum the autocovariances in twos, until they stop being positive.
    twos = products.reshape(-1, 2).sum(axis=1)
    kept = int(np.argmin(np.append(twos, 0) > 1e-9))
    if not kept:
        return 0.0
    # Taking out the means took part of each burst with it, and more of a longer one.
    whole = 2 * twos[:kept].sum() - products[0]
    lost = min(0.5, whole / products[0] * len(counts) / count)
    return max(0.0, float(whole / (1 - lost) - alone))


def unpaired_requests(ours: Sequence[Numbers], theirs: Sequence[Numbers]) -> Evidence:
    """Fisher's exact test on 0s and 1s. A side whose batches differ beyond chance counts for less."""
    from scipy.stats import hypergeom

    def p_value(tallies: list[tuple[int, int]]) -> float:
        (our_ones, our_count), (ones, count) = tallies
        draws = (our_count + count, our_ones + ones, count)
        return min(1.0, 2 * float(min(hypergeom.cdf(ones, *draws), hypergeom.sf(ones - 1, *draws))))

    sides = [[batch for batch in side if len(batch)] for side in (ours, theirs)]
    if not all(sides):
        return Evidence(0, 1.0, least_p=1.0)
    whole = [(round(sum(batch.sum() for batch in side)), sum(map(len, side))) for side in sides]
    shares = [ones / count for ones, count in whole]
    fewer = [
        (round(ones / (by := _burstiness(side, ones / count))), max(1, round(count / by)))
        for side, (ones, count) in zip(sides, whole, strict=True)
    ]
    independent = p_value(whole)
    return Evidence(int(np.sign(shares[1] - shares[0])), max(independent, p_value(fewer)), independent)


def _burstiness(batches: Sequence[Numbers], share: float) -> float:
    """The variance between batches, over what independent requests would give."""
    if len(batches) < 2 or not 0 < share < 1:
        return 1.0
    spread = sum(len(batch) * (float(batch.mean()) - share) ** 2 for batch in batches) / (len(batches) - 1)
    return max(1.0, spread / (share * (1 - share)))


def paired_runs(differences: Sequence[float]) -> Evidence:
    """Student's test, on one difference from each pair of runs."""
    mean, count = fmean(differences), len(differences)
    return _student(mean, stdev(differences) / math.sqrt(count), count - 1)


def against_earlier(value: float, earlier: Sequence[float], least_spread: float = 0) -> Evidence:
    """Whether one more run lies outside what earlier ones predict."""
    spread = max(stdev(earlier), least_spread) * math.sqrt(1 + 1 / len(earlier))
    return _student(value - fmean(earlier), spread, len(earlier) - 1)


def _student(distance: float, error: float, freedom: int) -> Evidence:
    from scipy.special import stdtr

    if abs(distance) < 1e-12:
        return Evidence(0, 1.0)
    t = abs(distance) / error if error else math.inf
    return Evidence(int(np.sign(distance)), 2 * float(stdtr(freedom, -t)))


def mean_interval(values: Sequence[float]) -> tuple[float, float]:
    """Student's interval for the mean, at 95%."""
    from scipy.special import stdtrit

    half = float(stdtrit(len(values) - 1, 1 - ALPHA / 2)) * stdev(values) / math.sqrt(len(values))
    return fmean(values) - half, fmean(values) + half


def holm(p_values: Sequence[float], least: Sequence[float]) -> list[float]:
    """Adjusts for testing many things at once. A test that could never reach ALPHA costs the rest nothing."""
    order = sorted((i for i, p in enumerate(least) if p <= ALPHA), key=p_values.__getitem__)
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(order):
        adjusted[index] = highest = min(1.0, max(highest, p_values[index] * (len(order) - rank)))
    return adjusted
