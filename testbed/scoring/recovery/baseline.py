"""How a load fared with no fault, which is what it must return to."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from testbed.plan import STRESSED, Condition
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Recording
from testbed.scoring.recording.tables import Table
from testbed.scoring.recovery.bursts import unharmed_requests
from testbed.scoring.recovery.settling import Flags, Usual, chance_of
from testbed.scoring.windows import Window
from testbed.spec.carrier import Carrier
from testbed.spec.links import Shape

# An easier reference only makes a short calm up to this many requests: the profile may cause failures itself.
_TOPPED_UP_TO = 20
_COLD_START = 3  # So many failures before any right answer are the system warming up, and not its habit.
_REPEATS, _ROW_BOUND = 3, 0.9


class View(NamedTuple):
    """One way of failing, among the requests that can show it."""

    positions: NDArray[np.intp]
    failed: Flags
    usual: Usual


class _Habit(NamedTuple):
    """How a load failed in some ways with no fault."""

    usual: Usual
    standing_rows: NDArray[Any]  # Those that failed so when they were first played.
    played_again: int
    failed_again: int
    on_other_rows: Usual


class Baseline:
    """A load's requests before the first fault, on all of its sites, and in the reference."""

    def __init__(self, recording: Recording, reference: Recording | None, window: Window, load: int) -> None:
        first_fault = np.full(len(recording.condition.sites), np.inf)
        for copy, spans in window.spans.items():
            if spans:
                first_fault[window.sent_by(copy, np.arange(len(first_fault)))] = spans[0][0]
        calm = recording.requests.between(0, first_fault.max())
        limits = first_fault[calm["site"]]
        is_calm = (calm["load"] == load) & (calm["at"] < limits)
        calm, limits = calm[is_calm], limits[is_calm]
        theirs = _warm(_in_reference(recording.condition, reference, load, calm[:0]))
        ended = calm[calm["at"] + calm["latency"] < limits]
        right = [some["latency"][some["outcome"] == Outcome.OK] for some in (ended, theirs)]
        self._patience = next((2 * float(np.percentile(some, 90)) for some in right if len(some)), np.inf)
        calm = _warm(calm[self.settled_by(calm, limits)])
        self._is_alike = _is_like_its_reference(recording.condition, load)
        self._calm_count = len(calm)
        self._past_rows = np.concatenate([calm["row"], theirs["row"]])
        self._past_ways = np.concatenate([_ways(calm), _ways(theirs)])
        self._rows, self._firsts = np.unique(self._past_rows, return_index=True)
        self._habit = cache(self._learn_habit)
        self.never_right = len(self._past_ways) > 0 and not np.any(self._past_ways == Outcome.OK)

    def settled_by(self, requests: Table, limit: Any) -> Flags:
        """Those whose fate a fault at `limit` did not decide: they had ended, or were long overdue."""
        at = requests["at"]
        return np.asarray((at + requests["latency"] < limit) | (at + self._patience < limit))

    def views(self, after: Table) -> Iterator[View]:
        """Each way of failing apart, so that standing wrong answers hide no new errors; and all together."""
        ways, rows = _ways(after), np.ascontiguousarray(after["row"])
        seen, is_ok = tuple(np.setdiff1d(ways, [Outcome.OK]).tolist()), ways == Outcome.OK
        for chosen in [(way,) for way in seen] + [seen] * (len(seen) > 1):
            failed, habit = np.isin(ways, chosen), self._habit(chosen)
            parts = [(failed | is_ok, habit.usual)]
            is_standing = np.isin(rows, habit.standing_rows)
            again = habit.played_again + int(is_standing.sum())
            failed_again = habit.failed_again + int(np.sum(is_standing & ~is_ok))
            if again >= _REPEATS and failed_again >= _ROW_BOUND * again:  # Those rows say nothing.
                is_known, counts = np.isin(rows, self._rows), failed | is_ok
                parts = [
                    (counts & ~is_known, habit.usual),
                    (counts & is_known & ~is_standing, habit.on_other_rows),
                ]
            for kept, usual in parts:
                if failed[kept].any():
                    yield View(np.flatnonzero(kept), failed[kept], usual)

    def _learn_habit(self, chosen: tuple[int, ...]) -> _Habit:
        rows, ways = self._past_rows, self._past_ways
        firsts = self._firsts[(self._rows >= 0) & np.isin(ways[self._firsts], chosen)]
        is_standing = np.isin(rows, rows[firsts])
        return _Habit(
            usual=self._usual(chosen, np.ones(len(rows), bool)),
            standing_rows=rows[firsts],
            played_again=int(is_standing.sum()) - len(firsts),
            failed_again=int(np.sum(is_standing & (ways != Outcome.OK))) - len(firsts),
            on_other_rows=self._usual(chosen, ~is_standing),
        )

    def _usual(self, chosen: tuple[int, ...], kept: Flags) -> Usual:
        failed = np.isin(self._past_ways, chosen)
        kept = kept & (failed | (self._past_ways == Outcome.OK))
        calm, theirs = np.split(failed[kept], [int(kept[: self._calm_count].sum())])
        counts = (int(theirs.sum()), len(theirs), int(calm.sum()), len(calm))
        is_no_easier = theirs.any() and theirs.sum() * len(calm) >= calm.sum() * len(theirs)
        if not self._is_alike and not (is_no_easier and chance_of(*counts) > 0.05):
            theirs = theirs[: max(0, _TOPPED_UP_TO - len(calm))]
        both = np.concatenate([calm, theirs])
        return Usual(int(both.sum()), len(both), _clumping(both))


def _ways(requests: Table) -> NDArray[Any]:
    """Outcomes, but a wrong answer that did not come by the normal path counts with what caused it."""
    is_off_path = (requests["outcome"] == Outcome.WRONG) & ~requests["normal"]
    causes = np.where(requests["marked"], Outcome.FALLBACK, Outcome.ERROR)
    return np.asarray(np.where(is_off_path, causes, requests["outcome"]))


def _in_reference(condition: Condition, reference: Recording | None, load: int, none: Table) -> Table:
    if reference is None or reference.timeline.status != "complete":
        return none
    ours = condition.loads[load]
    for index, theirs in enumerate(reference.condition.loads):
        if (theirs.name, theirs.dataset, theirs.columns) == (ours.name, ours.dataset, ours.columns):
            played = unharmed_requests(reference)
            return np.asarray(played[played["load"] == index])
    return none


def _is_like_its_reference(condition: Condition, load: int) -> bool:
    """Whether only its faults set it apart."""
    is_limited = any(site.hardware for site in condition.sites.values())
    is_shaped = any((link.shape, link.carrier) != (Shape(), Carrier()) for link in condition.links.values())
    return condition.name == STRESSED and not (is_limited or is_shaped or condition.loads[load].perturb)


def _warm(requests: Table) -> Table:
    first = int(np.argmax(requests["outcome"] == Outcome.OK)) if len(requests) else 0
    is_cold = first >= _COLD_START and not requests["normal"][:first].any()
    return requests[first:] if is_cold else requests


def _clumping(failed: Flags) -> float:
    """By the share of failures that follow another, where chance cannot explain it."""
    count, pairs = int(failed.sum()), int(np.sum(failed[1:] & failed[:-1]))
    if pairs < 2 or chance_of(pairs, count, count - pairs, len(failed) - count) > 0.01:
        return 1
    likeness = (pairs / count - count / len(failed)) / (1 - count / len(failed))
    return (1 + likeness) / (1 - likeness)
