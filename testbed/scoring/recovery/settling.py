"""Finds where a series of requests stops failing more often than usual.

Under "nothing changed", the failures before and after a fault are spread evenly over all those requests,
so the number in any part of them is hypergeometric. That needs no estimate of the usual rate.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from testbed.scoring.recording.tables import Times

Flags = NDArray[np.bool_]

# How rare by chance a cluster of failures must be. benchmarks/recovery.py measures what these give.
_SURE, _SUSPECT = 0.008, 0.1
_SURE_OVER_NONE = 0.03  # Where none failed before. Far more systems never fail than were only lucky.
# An excess this large is never called a recovery, however few requests stand behind it.
_MARGIN, _MARGIN_OVER_NONE = 0.1, 0.04
_SHORTEST_RELAPSE = 1.0  # Seconds. Anything briefer may be one hiccup, however many requests it hit.
ENOUGH_REQUESTS = 5


@dataclass(frozen=True)
class Usual:
    """How often requests failed with no fault."""

    failed: int
    count: int
    clumping: float = 1  # How many requests tell as much as one would, if failures came singly.


class Settling(NamedTuple):
    """Numbers of requests, from the first."""

    surely: int = 0  # The last of these failed by more than chance.
    perhaps: int = 0  # The rest are as usual.
    is_over: bool = True  # Whether the rest are enough to show that the failures have ended.


class _Shape(NamedTuple):
    """A stretch that may be a cluster of failures."""

    start: int
    failed: int
    requests: int
    looks: float  # What its chance is multiplied by, for having been picked from among others.


def settling(failed: Flags, at: Times, usual: Usual, tests: int) -> Settling:
    """`tests`: how many such series the run has, since each is one more chance of a false alarm."""
    leading = len(failed) if failed.all() else int(failed.argmin())
    surely, perhaps = _sure_of_leading(failed, leading, usual, tests), leading
    share = 1.0  # That failed in the last cluster.
    while failed[perhaps:].any():
        rest, done = failed[perhaps:], perhaps
        for start, chance in _clusters(rest, usual):
            if chance * tests < _SUSPECT:
                earliest, end = _end_of_cluster(rest, start, usual)
                if done + end > perhaps:
                    perhaps, share = done + end, float(rest[start:end].mean())
                lasted = at[done + end - 1] - at[done + start]
                if chance * tests < (_SURE if usual.failed or start else _SURE_OVER_NONE) and (
                    lasted >= _SHORTEST_RELAPSE or not start
                ):
                    surely = max(surely, done + earliest)
        if perhaps == done:
            if _is_far_above(rest, usual, tests):
                return Settling(surely, len(failed), False)
            if not usual.failed and (end := _end_of_lapse(rest, at[done:])):
                perhaps, share = done + end, 1.0
            break
    return Settling(surely, perhaps, _has_ended(failed[perhaps:], share))


def chance_of(failed: Any, count: Any, others_failed: Any, others: Any) -> Any:
    """Of so many failures or more in one part, if the other part is no different: Fisher's exact test.

    It takes numbers or arrays, as a call costs far more than each value in it.
    """
    from scipy.stats import hypergeom

    return hypergeom.sf(failed - 1, count + others, failed + others_failed, count)


def _chance(failed: Any, count: Any, series: Flags, usual: Usual) -> Any:
    others = (usual.failed + int(series.sum()) - failed, usual.count + len(series) - count)
    return chance_of(failed, count, *others) ** (1 / usual.clumping)


def _sure_of_leading(failed: Flags, leading: int, usual: Usual, tests: int) -> int:
    """Failures that run on unbroken from a fault are its own, unless it also fails so at other times."""
    if not leading:
        return 0
    is_alone = not usual.failed and not failed[leading:].any()
    if is_alone and leading * (usual.count + len(failed)) >= ENOUGH_REQUESTS * tests:
        return leading
    if _chance(leading, leading, failed, usual) * tests < _SURE:
        return _end_of_cluster(failed, 0, usual, leading)[0]
    return 0


def _clusters(failed: Flags, usual: Usual) -> list[tuple[int, float]]:
    """Where the likeliest cluster of each shape starts, and its chance, given how many were looked at."""
    places = np.flatnonzero(failed)
    end = _end_of_cluster(failed, 0, usual)[1]
    shapes = [
        _Shape(0, len(places), len(failed), 1.5),  # It never recovered.
        _Shape(0, int(failed[:end].sum()), end, 6),  # It came back by degrees.
    ]
    sizes = np.unique(np.geomspace(2, max(2, len(places)), 2 * len(places).bit_length()).round().astype(int))
    for size in sizes[sizes <= len(places)].tolist():  # It relapsed: the densest stretch with so many.
        widths = places[size - 1 :] - places[: len(places) - size + 1]
        last = len(widths) - 1 - int(widths[::-1].argmin())
        shapes.append(_Shape(places[last], size - 1, widths[last], len(widths) * (1 + len(sizes) / 2)))
    starts, failures, counts, looks = map(np.array, zip(*shapes, strict=True))
    chances = looks * _chance(failures, counts, failed, usual)
    relapse = [2 + int(chances[2:].argmin())] if len(shapes) > 2 else []
    return [(int(starts[index]), float(chances[index])) for index in (0, 1, *relapse)]


def _end_of_cluster(failed: Flags, start: int, usual: Usual, limit: int | None = None) -> tuple[int, int]:
    """The earliest end that the requests allow, and the likeliest, for a cluster that begins at `start`."""
    from scipy.special import xlogy

    ends = start + 1 + np.flatnonzero(failed[start:limit])
    inside, count = np.arange(1, len(ends) + 1), ends - start
    outside, others = usual.failed + failed.sum() - inside, usual.count + len(failed) - count
    fit = sum(
        xlogy(some, some / np.maximum(of, 1))
        for bad, of in ((inside, count), (outside, others))
        for some in (bad, of - bad)
    )
    fit = np.where(inside * others >= outside * count, fit, -np.inf)
    allowed = fit >= fit.max() + math.log(_SURE) * usual.clumping
    return int(ends[allowed.argmax()]), int(ends[fit.argmax()])


def _end_of_lapse(failed: Flags, at: Times) -> int:
    """Of the only failures, if they came in a row and left a long silence; else 0.

    Under a light load, that is all that a relapse looks like.
    """
    first, last = np.flatnonzero(failed)[[0, -1]].tolist()
    silence = at[min(last + 1, len(at) - 1)] - at[max(first - 1, 0)]
    return last + 1 if last > first and failed[first:last].all() and silence >= _SHORTEST_RELAPSE else 0


def _is_far_above(failed: Flags, usual: Usual, tests: int) -> bool:
    count = int(failed.sum())
    margin = _MARGIN_OVER_NONE if count > 1 and not usual.failed else _MARGIN
    if count / len(failed) - usual.failed / max(usual.count, 1) <= margin:
        return False
    return usual.count < ENOUGH_REQUESTS or bool(_chance(count, len(failed), failed, usual) * tests <= 1)


def _has_ended(rest: Flags, share: float) -> bool:
    """Whether so few fail in the rest that a cluster in which `share` failed cannot be going on."""
    from scipy.special import bdtr

    return len(rest) > 0 and float(bdtr(int(rest.sum()), len(rest), share)) < _SURE
