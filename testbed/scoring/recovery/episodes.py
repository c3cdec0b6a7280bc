"""The recovery from each fault of a condition: the worst over its loads and their sites."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from testbed.faults.occurrence import Fault
from testbed.scoring.measure import Measure, worst
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Recording
from testbed.scoring.recording.tables import Table
from testbed.scoring.recovery.baseline import Baseline
from testbed.scoring.recovery.settling import ENOUGH_REQUESTS, Flags, Settling
from testbed.scoring.recovery.timing import Watch, settle, time_of
from testbed.scoring.senders import by_sender, is_sparse, sender_name, senders_of
from testbed.scoring.spans import Span
from testbed.scoring.windows import Window, copy_hit, span_of


class _Episode(NamedTuple):
    """Faults that overlap or touch on a site, and so recover together."""

    copy: str | None  # A key of `Window.spans`.
    start: float
    clear: float
    next_start: float


class Recoveries:
    def __init__(self, recording: Recording, reference: Recording | None) -> None:
        condition = recording.condition
        self._recording = recording
        self._window = Window(condition, condition.faults)
        loads = range(len(condition.loads) if condition.faults else 0)
        self._baselines = [Baseline(recording, reference, self._window, load) for load in loads]
        self.unconfirmed: set[int] = set()  # Disturbed senders that then sent too few requests to tell.
        episodes = {fault.id: self._episodes(fault) for fault in condition.faults}
        distinct = [some for some in dict.fromkeys(episodes.values()) if some]
        self._tests = len(distinct) * len(loads)
        measures = _bounded({some: self._recovery(some) for some in distinct})
        # None where the faults never cleared, so that there was nothing to recover from.
        self.by_fault = {fault: measures.get(some) for fault, some in episodes.items()}

    def calm_after(self, faults: Sequence[Fault]) -> tuple[Window, Table]:
        """From when they and all that overlap them were lifted, up to the next fault; and its requests."""
        spans: dict[str | None, list[Span]] = {copy: [] for copy in self._window.spans}
        found = [self._recording.requests.table[:0]]
        for episode in dict.fromkeys(episode for fault in faults for episode in self._episodes(fault)):
            start = max(episode.clear, self._lifted.get(episode.clear, 0))
            if start < episode.next_start:
                spans[episode.copy].append((start, episode.next_start))
                some = self._sent(episode, start, episode.next_start)
                found.append(some[self._are_settled(some, episode)])
        return self._window.with_spans(spans), _in_order(tuple(found))

    @cached_property
    def _lifted(self) -> dict[float, float]:
        """By planned end, the real one. A request that is sent between the two still meets the fault."""
        timeline, lifted = self._recording.timeline, dict[float, float]()
        for fault in self._recording.condition.faults:
            if (event := timeline.faults.get((fault.id, "end"))) and not fault.spec.request_rate:
                end = span_of(fault)[1]
                lifted[end] = max(lifted.get(end, 0), event["t"] - timeline.zero)
        return lifted

    def _episodes(self, fault: Fault) -> tuple[_Episode, ...]:
        hit = copy_hit(self._recording.condition, fault)
        episodes = []
        for copy, spans in self._window.spans.items():
            if hit in (None, copy):
                following = bisect_right(spans, (fault.start, math.inf))
                next_start = spans[following][0] if following < len(spans) else math.inf
                episodes.append(_Episode(copy, *spans[following - 1], next_start))
        return tuple(episode for episode in episodes if episode.clear < self._recording.horizon)

    def _recovery(self, episodes: tuple[_Episode, ...]) -> Measure:
        """The worst of the senders that were still unwell. If none was, all count as one."""
        horizon = self._recording.horizon
        watch = max(
            Watch(round(min(e.next_start, horizon) - e.clear, 9), e.next_start < horizon) for e in episodes
        )
        met, after, cut_off = map(_in_order, zip(*map(self._requests, episodes), strict=True))
        unwell: list[Measure] = []
        waits: list[Measure] = []
        for load, baseline in enumerate(self._baselines):
            own, pending = after[after["load"] == load], cut_off[cut_off["load"] == load]
            if baseline.never_right and not np.any(own["outcome"] == Outcome.OK):
                after = after[after["load"] != load]
            elif len(own):
                unwell += self._unwell(own, load, watch)
                waits += _first_waits(own)
            elif len(pending):  # Nothing came back before the next fault.
                waited = watch.seconds - float(pending["at"][0])
                if not is_sparse(len(pending), watch.seconds):
                    unwell.append(Measure(None, round(waited, 9), f"no answer came in {watch.words('')}"))
        disturbed = np.concatenate([senders_of(some[some["outcome"] != Outcome.OK]) for some in (met, after)])
        self.unconfirmed |= {s for s, own in by_sender(after, disturbed) if len(own) < ENOUGH_REQUESTS}
        if not unwell and not len(after) and any(baseline.never_right for baseline in self._baselines):
            return Measure(reason="the normal path gave no right answer, before the fault or after it")
        measures = unwell or [time_of(after, Settling(), watch)]
        if any(measure.value is None and not measure.at_least for measure in measures):
            return worst(measures)
        found = worst(measures + waits)
        if watch.ends_in_a_fault and (found.low or found.value or 0) > watch.seconds:
            return Measure(None, watch.seconds, f"no answer came in {watch.words('')}")
        return found

    def _unwell(self, after: Table, load: int, watch: Watch) -> Iterator[Measure]:
        """Each of a load's sites that took longer than the load as a whole, and then that."""
        condition, baseline = self._recording.condition, self._baselines[load]
        found = settle(after, baseline, self._tests)
        senders = np.unique(senders_of(after))
        name = sender_name(condition, int(senders[0]))
        if len(senders) > 1:
            name = condition.loads[load].name * (len(condition.loads) > 1)
            for sender, positions in by_sender(after, senders_of(after[after["outcome"] != Outcome.OK])):
                own = settle(after[positions], baseline, self._tests * len(senders))
                # A quiet phone says little alone, so the others speak for it where they can.
                is_covered = positions[own.perhaps - 1] < found.perhaps and found.is_over
                if own.surely and not is_covered:
                    yield time_of(after[positions], own, watch, sender_name(condition, sender))
        if found.perhaps or (len(after) >= ENOUGH_REQUESTS and not np.any(after["outcome"] == Outcome.OK)):
            yield time_of(after, found, watch, name)

    def _requests(self, episode: _Episode) -> tuple[Table, Table, Table]:
        """Those that met it, those after it, and those that the next fault cut off."""
        deadline = self._recording.condition.longest_deadline
        met = self._sent(episode, episode.start - deadline, episode.clear)
        after = self._sent(episode, episode.clear, episode.next_start)
        is_settled = self._are_settled(after, episode)
        after["at"] = np.maximum(after["at"] - episode.clear, 0)  # From here on, times count from its end.
        return met[met["at"] + met["latency"] >= episode.start], after[is_settled], after[~is_settled]

    def _sent(self, episode: _Episode, start: float, end: float) -> Table:
        some = self._recording.requests.between(start, end)
        return some[self._window.sent_by(episode.copy, some["site"])]

    def _are_settled(self, after: Table, episode: _Episode) -> Flags:
        is_settled = np.zeros(len(after), bool)
        for load, baseline in enumerate(self._baselines):
            is_settled |= (after["load"] == load) & baseline.settled_by(after, episode.next_start)
        return is_settled


def _bounded(measures: dict[tuple[_Episode, ...], Measure]) -> dict[tuple[_Episode, ...], Measure]:
    """A system that is seen to be well after a later fault had left the earlier ones behind by then."""
    well_by: dict[tuple[str | None, float], float] = {}  # By copy, and by the start of an episode.
    for some in sorted(measures, key=lambda some: -some[0].clear):
        most = measures[some].value
        if most is None:
            most = round(max(well_by.get((e.copy, e.next_start), math.inf) - e.clear for e in some), 9)
            measures[some] = replace(measures[some], at_most=most if most < math.inf else None)
        well_by |= {(episode.copy, episode.start): episode.clear + most for episode in some}
    return measures


def _in_order(parts: tuple[Table, ...]) -> Table:
    joined = np.concatenate(parts)
    return joined if len(parts) == 1 else joined[np.argsort(joined["at"], kind="stable")]


def _first_waits(after: Table) -> list[Measure]:
    """How long each sender waited for its first right answer, which another's quick ones must not hide."""
    right = after[after["outcome"] == Outcome.OK]
    if not len(right):
        return []
    _, firsts, sender = np.unique(right["site"], return_index=True, return_inverse=True)
    arrivals = np.full(len(firsts), np.inf)
    np.minimum.at(arrivals, sender, right["at"] + right["latency"])
    return [Measure(round(float(np.max(arrivals - right["at"][firsts])), 9))]
