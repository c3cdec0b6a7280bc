"""Follows a poller by its rhythm, among calls that look just like its own."""

import math
from bisect import bisect_left
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from testbed.scoring.recording.calls.edges import Ended, Flags, has_failed
from testbed.scoring.recording.tables import Table

END_BLUR = 0.03  # Giving up in an outage sends no packet, so the rig finds it out by asking now and then.
_ON_TIME, _EXACT, _SHARPEST = 0.025, 0.004, 0.001
_SHORTEST_WAIT = 0.02
_FRACTIONS, _MOST = (4, 3, 2), 0.65
_GUESSES, _BEATS_TRIED, _MOST_RHYTHMS, _MOST_WEAK_BEATS = 24, 12, 8, 3.5
_COST = 0.3  # Of each inexact beat, so that a chain loses a tail which proves nothing.
_CONVINCING = math.log(100 * 2 * _GUESSES)  # So that chance makes up a rhythm in one poller of a hundred.


class _Rhythm(NamedTuple):
    wait: float
    from_end: bool  # It sleeps after each call. Otherwise a timer starts them.


class _Chain(NamedTuple):
    evidence: float  # The logarithm of the odds against chance.
    calls: list[int]


def _follows_a_failure(calls: Table) -> Flags:
    ends, starts = np.sort(calls["end"][has_failed(calls)]), calls["start"]
    return np.asarray(np.searchsorted(ends, starts) > np.searchsorted(ends, starts - _SHORTEST_WAIT))


class Follower:
    def __init__(self, calls: Table, is_sure: Flags, is_in_step: Flags) -> None:
        """Retries, and calls in step with the load, have a rhythm with no poller, so they prove nothing."""
        starts = calls["start"]
        self._starts, self._ends = starts.tolist(), calls["end"].tolist()
        self._blurs = (END_BLUR * (calls["status"] == Ended.ABANDONED)).tolist()
        self._densities = (np.diff(np.searchsorted(starts, [starts - 1, starts + 1]), axis=0)[0] / 2).tolist()
        self._is_sure, self._is_telling = (
            is_sure,
            (is_sure | ~(is_in_step | _follows_a_failure(calls))).tolist(),
        )
        self._failed = has_failed(calls).tolist()
        self._rhythms: list[_Rhythm] = []
        self._searches = 0
        self.on_beat = np.zeros(len(calls), bool)  # Each call that came when the one before it foretold.

    def follow(self, seeds: Flags) -> Flags:
        """The calls of every chain that passes through a seed."""
        found = np.zeros(len(seeds), bool)
        for seed in np.flatnonzero(seeds).tolist():
            if found[call := seed]:
                continue
            while chain := self._next_chain(call):
                chain = sorted([*chain, *self._skipped([call, *chain])])
                found[[call, *chain]] = self.on_beat[chain] = True
                call = chain[-1]
            call = seed
            while found[call] and (earlier := self._before(call)) is not None and not found[earlier]:
                found[earlier] = self.on_beat[call] = True
                call = earlier
        return found

    def _next_chain(self, call: int) -> list[int]:
        known = [chain for rhythm in self._rhythms if (chain := self._chain(call, rhythm, math.inf)).calls]
        return max(known).calls if known else self._discover(call)

    def _discover(self, call: int) -> list[int]:
        """Tries each of the next calls as the second beat."""
        self._searches += 1
        first = bisect_left(self._starts, self._ends[call] + _SHORTEST_WAIT)
        guesses = list(range(first, min(first + _GUESSES, len(self._starts))))
        guesses += (first + np.flatnonzero(self._is_sure[first : first + 100 * _GUESSES])[:1]).tolist()
        for second in guesses:
            if self.on_beat[second]:
                continue
            evidence, rest = self._likeliest(second, [call, second])
            if len(rest) > 1:  # The first wait may have been a little off.
                evidence, rest = self._likeliest(second, [call, second, *rest])
            if evidence >= _CONVINCING + math.log(self._searches):
                self._rhythms = [*self._rhythms, *self._between([call, second, *rest])][-_MOST_RHYTHMS:]
                return [second, *rest]
        return []

    def _likeliest(self, call: int, example: list[int]) -> _Chain:
        return max(self._chain(call, rhythm, _BEATS_TRIED) for rhythm in self._between(example))

    def _skipped(self, chain: list[int]) -> list[int]:
        """A poller that hurries after a failure may still keep its old rhythm, with every third call, say."""
        starts, links = self._starts, [(a, b) for a, b in pairwise(chain) if self._failed[a]]
        for parts in _FRACTIONS if len(links) > 1 else ():
            shares = [part / parts for part in range(1, parts)]
            due = [starts[a] + (starts[b] - starts[a]) * share for a, b in links for share in shares]
            exact = [call for t in due if (call := self._exactly_at(t)) is not None]
            if len(exact) >= _MOST * len(due):
                return sorted(set(exact) - set(chain))
        return []

    def _exactly_at(self, t: float) -> int | None:
        call = bisect_left(self._starts, t - _EXACT)
        return call if self._starts[call] <= t + _EXACT and self._is_telling[call] else None

    def _before(self, call: int) -> int | None:
        """The call that a known rhythm puts exactly before this one."""
        for rhythm in self._rhythms:
            if (
                not rhythm.from_end
                and (earlier := self._exactly_at(self._starts[call] - rhythm.wait)) is not None
            ):
                return earlier
        return None

    def _between(self, chain: list[int]) -> list[_Rhythm]:
        return [
            _Rhythm(median(self._starts[b] - since[a] for a, b in pairwise(chain)), since is self._ends)
            for since in (self._starts, self._ends)
        ]

    def _chain(self, call: int, rhythm: _Rhythm, most: float) -> _Chain:
        starts, calls, evidence = self._starts, list[int](), 0.0
        best = (0.0, 0)
        while len(calls) < most and evidence > best[0] - _MOST_WEAK_BEATS * _COST:
            due = (self._ends if rhythm.from_end else starts)[call] + rhythm.wait
            place = max(call + 1, bisect_left(starts, due))
            near = [i for i in (place - 1, place) if call < i < len(starts) and not self.on_beat[i]]
            error, nearest = min(((abs(starts[i] - due), i) for i in near), default=(math.inf, call))
            if error > _ON_TIME + rhythm.wait / 50 + rhythm.from_end * self._blurs[call]:
                break
            calls.append(call := nearest)
            # The window is drawn after the fact, so it is taken as e times as wide.
            chance = 2 * math.e * max(error, _SHARPEST) * self._densities[call]
            evidence += -math.log(min(chance, 1)) * self._is_telling[call] - _COST * (error > _EXACT)
            best = max(best, (evidence, len(calls)))
        return _Chain(best[0], calls[: best[1]])
