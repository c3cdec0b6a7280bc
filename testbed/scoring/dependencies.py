"""How many calls each request caused, to each dependency, in some faults and in the calm before them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from testbed.faults.occurrence import Fault
from testbed.scoring.once import once
from testbed.scoring.recording import Recording
from testbed.scoring.recording.calls.attribution import Caused
from testbed.scoring.recording.calls.edges import has_failed
from testbed.scoring.recording.tables import Table, Times
from testbed.scoring.spans import Span, merged
from testbed.scoring.windows import Window, span_of

FEWEST = 3


@dataclass(frozen=True, eq=False)
class Dependency:
    """All copies of a caller and of a service count as one."""

    caller: str
    service: str
    edges: list[Caused]
    calls: Table  # In order of `start`.


@once
def dependencies(recording: Recording) -> list[Dependency]:
    copies, by_names = recording.condition.copies, defaultdict(list)
    for caused in recording.calls.edges:
        caller, service = caused.edge.caller, caused.edge.service
        by_names[copies.get(caller, caller), copies.get(service, service)].append(caused)
    found = []
    for names, edges in sorted(by_names.items()):
        calls = np.concatenate([caused.calls for caused in edges])
        found.append(Dependency(*names, edges, calls[np.argsort(calls["start"], kind="stable")]))
    return found


class Count(NamedTuple):
    """Of some requests. One that the load sent three times counts as three."""

    requests: int
    attempts: int
    calling: int  # The attempts of those that caused a call.
    calls: int
    failed: int
    in_doubt: int
    may_hide_calls: int

    @property
    def each(self) -> float:
        return (self.calls - self.in_doubt / 2) / max(1, self.attempts)


class _Ledger:
    """Running totals in the order in which requests were scheduled, so that any stretch is quick to count."""

    def __init__(self, recording: Recording, dependency: Dependency, copy: str | None) -> None:
        condition, table = recording.condition, recording.requests.table
        own = np.arange(len(table))
        if copy is not None:
            own = own[table["site"] == list(condition.sites).index(copy)]
        self._at, self._ends = table["at"][own], np.full(len(own), -np.inf)
        columns = np.zeros((len(Count._fields), len(own)), np.int64)
        for caused in dependency.edges:
            # The calls of a service that the copies share may be for any of them.
            if copy is None or condition.services[caused.edge.caller].site == copy:
                kept = np.isin(caused.owners, own)
                places, calls = np.searchsorted(own, caused.owners[kept]), caused.calls[kept]
                counted = np.stack([np.ones(len(calls), bool), has_failed(calls), caused.in_doubt[kept]])
                np.add.at(columns[3:6].T, places, counted.T)
                columns[6] += np.isin(own, caused.may_hide_calls)
                np.maximum.at(self._ends, places, calls["end"])
        attempts = table["attempts"][own]
        columns[:3] = np.ones(len(own)), attempts, attempts * (columns[3] > 0)
        self._totals = np.pad(columns.cumsum(axis=1), ((0, 0), (1, 0)))
        self._ends = np.maximum.accumulate(self._ends)

    def count(self, spans: Sequence[Span], only_finished: bool = False) -> Table:
        """`only_finished` stops at the first request whose calls ran on past the span's end."""
        edges = np.reshape(spans, (-1, 2))
        first, last = np.searchsorted(self._at, edges - 1e-9).T
        if only_finished:
            last = np.clip(np.searchsorted(self._ends, edges[:, 1]), first, last)
        return np.asarray((self._totals[:, last] - self._totals[:, first]).sum(axis=1))


_ledger = once(_Ledger)


@once
def _calm(window: Window, copy: str | None) -> Times:
    """The stretches with no fault, leaving out a deadline after each for its retries to die down."""
    aftermath = window.condition.longest_deadline
    spans = window.spans[copy] if copy else [span for own in window.spans.values() for span in own]
    spells = merged([(start, end + aftermath) for start, end in spans])
    return np.reshape([0, *np.ravel(spells), math.inf], (-1, 2))


@once
def _all_faults(recording: Recording) -> Window:
    return Window(recording.condition, recording.condition.faults)


class CallCounts:
    """Faults on one copy of a site are taken by copy."""

    def __init__(self, recording: Recording, faults: Sequence[Fault]) -> None:
        def played(spans: Iterable[Span]) -> list[Span]:
            return merged([(a, min(b, recording.horizon)) for a, b in spans if a < min(b, recording.horizon)])

        self._recording, self.spans = recording, played(map(span_of, faults))
        parts = Window(recording.condition, faults).spans
        if parts[None]:  # Some reach every site.
            parts = {None: list(map(span_of, faults))}
        self._during = {copy: played(spans) for copy, spans in parts.items() if spans}
        self._before: dict[str | None, list[Span]] = {}
        for copy in self._during:
            calm = _calm(_all_faults(recording), copy)
            self._before[copy] = calm[calm[:, 1] <= max(start for start, _ in parts[copy])].tolist()

    def usual(self, dependency: Dependency) -> Count:
        return self._count(dependency, self._before, only_finished=True)

    def faulty(self, dependency: Dependency) -> Count:
        return self._count(dependency, self._during, only_finished=False)

    def _count(
        self, dependency: Dependency, by_copy: dict[str | None, list[Span]], only_finished: bool
    ) -> Count:
        total = np.zeros(len(Count._fields), np.int64)
        for copy, spans in by_copy.items():
            total += _ledger(self._recording, dependency, copy).count(spans, only_finished)
        return Count(*total.tolist())
