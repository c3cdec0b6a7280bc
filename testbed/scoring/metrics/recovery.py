"""How a system leaves a fault: `recovery_time`."""

import math
from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from testbed.faults.occurrence import Fault
from testbed.scoring.metrics.measure import NO_FAULT, Measure, worst
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.once import once
from testbed.scoring.recording import Recording
from testbed.scoring.recording.tables import Table
from testbed.scoring.senders import (
    ANSWERS_IN_A_ROW,
    LONGEST_GAP,
    by_sender,
    first_run,
    is_sparse,
    sender_name,
    senders_of,
)
from testbed.scoring.windows import Window, copy_hit
from testbed.spec.quantities import format_duration


def recovery_time(stretch: Stretch) -> Measure:
    condition, by_fault = stretch.recording.condition, recoveries(stretch.recording).by_fault
    measures = [(f, measure) for f in stretch.faults if (measure := by_fault[f.id]) is not None]
    if not measures:
        return Measure(reason="a fault was still active when the run ended") if stretch.faults else NO_FAULT
    # One quiet phone does not hide what the others showed.
    told = [m for f, m in measures if m.value is not None or m.at_least or copy_hit(condition, f) is None]
    return worst(told or [measure for _, measure in measures])


@once
def recoveries(recording: Recording) -> "Recoveries":
    return Recoveries(recording)


class _Episode(NamedTuple):
    """Faults that overlap or touch on a site, and so recover together."""

    copy: str | None  # A key of `Window.spans`.
    start: float
    clear: float
    next_start: float


class Recoveries:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._window = Window(recording.condition, recording.condition.faults)
        self._measures: dict[tuple[_Episode, ...], Measure] = {}
        self.unconfirmed: set[int] = set()  # Disturbed senders that then sent too few requests, all normal.
        self.by_fault = {fault.id: self._after(fault) for fault in recording.condition.faults}

    def _after(self, fault: Fault) -> Measure | None:
        """None where the faults never cleared, so that there was nothing to recover from."""
        hit = copy_hit(self._recording.condition, fault)
        episodes = []
        for copy, spans in self._window.spans.items():
            if hit in (None, copy):
                following = bisect_right(spans, (fault.start, math.inf))
                next_start = spans[following][0] if following < len(spans) else math.inf
                episodes.append(_Episode(copy, *spans[following - 1], next_start))
        cleared = tuple(episode for episode in episodes if episode.clear < self._recording.horizon)
        if cleared and cleared not in self._measures:
            self._measures[cleared] = self._recovery(cleared)
        return self._measures.get(cleared)

    def _recovery(self, episodes: tuple[_Episode, ...]) -> Measure:
        """The worst of the senders that were still unwell. If none was, all count as one."""
        unwell, pool = [], []
        for episode in episodes:
            met, after = self._requests(episode)
            pool.append(after)
            firsts = after[np.unique(senders_of(after), return_index=True)[1]]
            disturbed = np.concatenate([senders_of(some[~some["normal"]]) for some in (met, firsts)])
            for sender, positions in by_sender(after, disturbed):
                own = after[positions]
                if not own["normal"][:ANSWERS_IN_A_ROW].all():
                    unwell.append(self._measure(own, episode, sender_name(self._recording.condition, sender)))
                elif len(own) < ANSWERS_IN_A_ROW:
                    self.unconfirmed.add(sender)
        if unwell:
            return worst(unwell)
        pooled = np.concatenate(pool)
        longest = max(episodes, key=self._wait)
        return self._measure(pooled[np.argsort(pooled["at"], kind="stable")], longest, "")

    def _requests(self, episode: _Episode) -> tuple[Table, Table]:
        """Those that met it, and those after it, whose `at` counts from its end."""
        deadline = self._recording.condition.longest_deadline
        met, after = (
            some[self._window.sent_by(episode.copy, some["site"])]
            for some in (
                self._recording.requests.between(episode.start - deadline, episode.clear),
                self._recording.requests.between(episode.clear, episode.next_start),
            )
        )
        after["at"] = np.maximum(after["at"] - episode.clear, 0)
        return met[met["at"] + met["latency"] >= episode.start], after

    def _wait(self, episode: _Episode) -> float:
        return round(min(episode.next_start, self._recording.horizon) - episode.clear, 9)

    def _measure(self, requests: Table, episode: _Episode, name: str) -> Measure:
        at, normal, wait = requests["at"], requests["normal"], self._wait(episode)
        limit = "the next fault" if episode.next_start < self._recording.horizon else "the end"
        stretch = f"the {format_duration(wait)} before {limit}" + f" for {name}" * bool(name)
        if not len(requests):
            return Measure(reason=f"no request was scheduled in {stretch}")
        first, sparse = first_run(normal), is_sparse(len(requests), wait)
        # Where requests are far apart, a failure after a normal answer may be a stray, long after the fault.
        leading = int(normal.argmax()) if normal.any() else len(normal)
        failed = leading if sparse or first is None else first
        low = round(float(at[failed - 1]), 9) if failed else 0.0
        if first is not None:
            value = round(float(at[first]), 9)
            return Measure(value, low=low if value - low > LONGEST_GAP else None)
        if sparse:
            return Measure(None, low or None, f"{len(requests)} requests were too few to tell, in {stretch}")
        return Measure(None, wait, f"no five normal answers in a row in {stretch}")
