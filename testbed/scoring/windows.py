"""When some faults were active, and for whom: a fault on one copy of a site is no fault for the others."""

import math
from collections import defaultdict
from collections.abc import Sequence
from copy import copy as shallow_copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from testbed.faults.occurrence import Fault
from testbed.plan import Condition
from testbed.scoring.spans import Span, merged

WHOLE_RUN: list[Span] = [(-math.inf, math.inf)]


def span_of(fault: Fault) -> Span:
    return fault.start, math.inf if fault.end is None else fault.end


def by_name(faults: Sequence[Fault]) -> dict[str, list[Fault]]:
    occurrences = defaultdict(list)
    for fault in faults:
        occurrences[fault.name].append(fault)
    return occurrences


def copy_hit(condition: Condition, fault: Fault) -> str | None:
    """The one copy of a site that a fault is aimed at, if that copy sends requests of its own."""
    kind, target = fault.spec.target_kind, fault.spec.target
    sites = [target] if kind == "site" else []
    if kind == "link" and target in condition.links:
        sites = [condition.links[target].near, condition.links[target].far]
    elif kind == "service" and target in condition.services:
        sites = [condition.services[target].site]
    for name in sites:
        group = condition.sites[name].group if name in condition.sites else name
        if group != name and any(load.site in (name, group) for load in condition.loads):
            return name
    return None


class Window:
    def __init__(self, condition: Condition, faults: Sequence[Fault]) -> None:
        self.condition = condition
        aimed: dict[str | None, list[Span]] = defaultdict(list)
        for fault in faults:
            aimed[copy_hit(condition, fault)].append(span_of(fault))
        shared = aimed.pop(None, [])
        # By copy. None stands for every site that is not listed.
        self.spans = {None: merged(shared)} | {copy: merged(own + shared) for copy, own in aimed.items()}
        self._ever = merged([span_of(fault) for fault in faults])
        self._groups = {condition.sites[copy].group for copy in aimed if copy}
        self._numbers = {name: number for number, name in enumerate(condition.sites) if name in aimed}

    @classmethod
    def whole_run(cls, condition: Condition) -> "Window":
        window = cls(condition, [])
        window.spans[None] = window._ever = WHOLE_RUN
        return window

    def with_spans(self, spans: dict[str | None, list[Span]]) -> "Window":
        """Other times, for the same copies."""
        window = shallow_copy(self)
        window.spans = {copy: merged(own) for copy, own in spans.items()}
        window._ever = merged([span for own in spans.values() for span in own])
        return window

    @property
    def is_whole_run(self) -> bool:
        return self._ever is WHOLE_RUN

    def spans_at(self, site: str) -> list[Span]:
        """For a site's own figures. One that the copies share, such as a server, sees all their faults."""
        if site not in self.condition.sites or self.condition.sites[site].group not in self._groups:
            return self._ever
        return self.spans.get(site, self.spans[None])

    def spans_on(self, link: str) -> list[Span]:
        near, far = self.condition.links[link].near, self.condition.links[link].far
        return self.spans_at(far if self.condition.sites[far].group in self._groups else near)

    def sent_by(self, copy: str | None, sites: NDArray[Any]) -> NDArray[np.bool_]:
        """Which of some requests' `site`s a key of `spans` stands for."""
        if copy is not None:
            return np.asarray(sites == self._numbers[copy])
        return ~np.isin(sites, list(self._numbers.values()))

    def positions(self, at: NDArray[np.float64], sites: NDArray[Any], grace: float = 0) -> NDArray[np.intp]:
        """Of requests in order of time, those scheduled inside, and over `grace` before its ends."""
        found = [np.arange(0)]
        for copy, spans in self.spans.items():
            for start, end in spans:
                first, last = np.searchsorted(at, [start - 1e-9, end - grace - 1e-9])
                found.append(first + np.flatnonzero(self.sent_by(copy, sites[first:last])))
        return np.sort(np.concatenate(found), kind="stable")
