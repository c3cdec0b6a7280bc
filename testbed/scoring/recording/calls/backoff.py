"""Knows retries by their backoff, where it is the same for most requests."""

import numpy as np

from testbed.scoring.recording.calls.edges import Ended, Flags, Positions, has_failed
from testbed.scoring.recording.calls.in_flight import AT_ONCE, InFlight
from testbed.scoring.recording.calls.rhythm import END_BLUR
from testbed.scoring.recording.tables import Table, Times

_WITHIN = 0.008
_MOST = 0.6
_FEWEST, _SAMPLE, _LOOKED_AT, _MOST_TRIES = 4, 200, 40, 10


def _comes_first(calls: Table, in_flight: InFlight) -> Flags:
    latest = in_flight.latest(calls["start"])
    return np.asarray(
        (calls["start"] - in_flight.sent[latest] < AT_ONCE / 2) & (np.diff(latest, prepend=-1) > 0)
    )


def retries_at_once(calls: Table, in_flight: InFlight) -> bool:
    """Unless first calls show a backoff. With one, only chance puts a call just after another's failure."""
    is_first = _comes_first(calls, in_flight)
    failed, later = calls[is_first & has_failed(calls)], calls["start"][~is_first]
    until = failed["end"] + AT_ONCE / 2 + END_BLUR * (failed["status"] == Ended.ABANDONED)
    is_followed = np.searchsorted(later, until) > np.searchsorted(later, failed["end"] - _WITHIN / 2)
    return len(failed) < _FEWEST or bool(is_followed.mean() > _MOST)


def steady_tries(calls: Table, in_flight: InFlight, may_be: Flags) -> Flags:
    """The first calls of requests that were tried again after the usual wait, and their later tries."""
    starts, failed, latest = calls["start"], has_failed(calls), in_flight.latest(calls["start"])
    is_first = may_be & _comes_first(calls, in_flight)
    found, tries = np.zeros(len(calls), bool), np.flatnonzero(is_first & failed)
    limits = np.where(in_flight.timed_out, np.inf, in_flight.end)[latest[tries]]
    for _ in range(_MOST_TRIES):
        free = np.flatnonzero(may_be & ~is_first & ~found)
        if len(tries) < _FEWEST or not len(free):
            break
        due = starts[tries] + _commonest_wait(starts[tries[:_SAMPLE]], limits[:_SAMPLE], starts[free])
        nearest = _nearest(starts[free], due)
        is_followed = (nearest >= 0) & (due < limits + _WITHIN)
        # A little earlier or later, only chance puts a call there.
        by_chance = min(np.sum(_nearest(starts[free], due + off * _WITHIN) >= 0) for off in (-2, 2))
        if is_followed.sum() < max(_FEWEST, by_chance + _MOST * (len(tries) - by_chance), 1.5 * by_chance):
            break
        following = free[nearest[is_followed]]
        found[tries[is_followed]] = found[following] = True
        tries, limits = following[failed[following]], limits[is_followed][failed[following]]
    return found


def _commonest_wait(tries: Times, limits: Times, others: Times) -> float:
    places = np.searchsorted(others, tries)[:, None] + np.arange(_LOOKED_AT)
    later = others.take(places, mode="clip")
    waits = np.sort((later - tries[:, None])[(places < len(others)) & (later < limits[:, None])])
    if not len(waits):
        return np.inf
    ends = np.searchsorted(waits, waits + _WITHIN)
    counts = ends - np.arange(len(waits))
    # With evenly spaced requests, the retries of later ones come at steady times too.
    first = int(np.argmax(counts >= 0.8 * counts.max()))
    return float(np.median(waits[first : ends[first]]))


def _nearest(times: Times, due: Times) -> Positions:
    """For each due time, the place of the nearest that no other has taken; or -1 if none is near."""
    nearest, taken = np.full(len(due), -1), set()
    for index, (first, last) in enumerate(np.searchsorted(times, [due - _WITHIN, due + _WITHIN]).T.tolist()):
        if near := [
            (abs(times[place] - due[index]), place) for place in range(first, last) if place not in taken
        ]:
            nearest[index] = place = min(near)[1]
            taken.add(place)
    return nearest
