"""Puts each call down to a request or to background traffic, or says that it is in doubt."""

from dataclasses import dataclass
from urllib.parse import urlsplit

import numpy as np

from testbed.faults.occurrence import breaking_or_all
from testbed.plan import Condition
from testbed.scoring.once import once
from testbed.scoring.recording.calls.background import Background
from testbed.scoring.recording.calls.edges import UNSEEN, Edge, EdgeReader, Flags, Positions
from testbed.scoring.recording.calls.in_flight import LINGERS, InFlight
from testbed.scoring.recording.calls.owners import find_owners
from testbed.scoring.recording.requests import Requests
from testbed.scoring.recording.tables import Table
from testbed.scoring.spans import during, merged

_HELD_UP = 0.25


@dataclass(frozen=True, eq=False)
class Caused:
    """An edge's calls, without its background traffic."""

    edge: Edge
    in_flight: InFlight
    calls: Table
    owners: Positions  # Among the scored requests; -1 in the warm-up.
    in_doubt: Flags  # It may be background traffic all the same.
    may_hide_calls: Positions  # Scored requests that may have tried to call, unseen.


class Backgrounds:
    """Works out an edge's background traffic when it is first asked for."""

    def __init__(self, condition: Condition, requests: Requests) -> None:
        self._condition, self._requests = condition, requests
        faults = breaking_or_all(condition.faults)
        self._calm_until = min((fault.start for fault in faults), default=condition.duration)
        urls = (url for load in condition.loads for url in load.urls())
        self.asked = {urlsplit(url).path.rstrip("/").rpartition("/")[2] for url in urls}

    @once
    def of(self, edge: Edge) -> Background:
        return Background(edge, self.in_flight(edge), self._calm_until, self.asked)

    def in_flight(self, edge: Edge) -> InFlight:
        copies = (key for key in (edge.caller, edge.service) if key in self._condition.copies)
        return self._in_flight_for(tuple(sorted({self._condition.services[key].site for key in copies})))

    @once
    def _in_flight_for(self, sites: tuple[str, ...]) -> InFlight:
        """A copy of a site does no work for its twins."""
        every, requests = self._condition.sites, self._requests
        groups = {every[site].group for site in sites}
        is_twin = np.array([site.group in groups and key not in sites for key, site in every.items()])
        return InFlight(requests, np.flatnonzero(~is_twin[requests.table["site"]]))


@dataclass(frozen=True)
class Calls:
    edges: list[Caused]  # Only where the condition has a fault or a standby, as no metric needs them else.
    watched_until: float
    why_unwatched: str
    seen: list[Edge]
    backgrounds: Backgrounds


def attribute_calls(condition: Condition, requests: Requests, reader: EdgeReader, zero: float) -> Calls:
    standbys = {key for name in condition.standbys for key in condition.services_named(name)}
    seen, backgrounds = reader.finish(zero), Backgrounds(condition, requests)
    edges = [
        _caused(edge, backgrounds.in_flight(edge), backgrounds.of(edge), edge.service in standbys)
        for edge in (seen if condition.faults or standbys else ())
    ]
    return Calls(edges, reader.watched_until - zero, reader.why_unwatched, seen, backgrounds)


def _caused(edge: Edge, in_flight: InFlight, background: Background, is_standby: bool) -> Caused:
    kept, in_doubt = ~background.found, background.strays.copy()
    calls, is_tied = edge.calls[kept], np.zeros(len(kept), bool)
    owners, is_tied[kept], is_left_over = find_owners(calls, in_flight)
    is_tied |= background.are_retries
    for gap in background.gaps:
        suspects = gap.calls[kept[gap.calls]]
        # A probe that takes a request's place leaves that request's own call untied, if it made one.
        suspects = suspects if is_standby else suspects[~is_tied[suspects]]
        in_doubt[suspects[:: max(1, len(suspects) // gap.room)]] = True
    in_doubt = in_doubt[kept]
    if background.found.any():  # Then a call too many may be a pool's, and so may those around it.
        is_unseen = calls["kind"] == UNSEEN
        around = merged([(t - LINGERS, t + LINGERS) for t in calls["start"][is_left_over & is_unseen]])
        in_doubt |= is_unseen & ~is_tied[kept] & during(calls["start"], around)
    sharing = _sharing_a_lookup(edge, in_flight, owners)
    return Caused(edge, in_flight, calls, in_flight.position[owners], in_doubt, in_flight.position[sharing])


def _sharing_a_lookup(edge: Edge, in_flight: InFlight, owners: Positions) -> Positions:
    """Some clients, as Go's, make all who want a name wait for one lookup, which hides how often they try."""
    hung, waits = merged(edge.hung_lookups), in_flight.end - in_flight.start
    if not hung or len(hung) < len(edge.hung_lookups):  # It looks a name up many times at once.
        return owners[:0]
    before = waits[1:][in_flight.end[1:] < hung[0][0]]
    is_held_up = waits > _HELD_UP + (np.median(before) if len(before) else 0)
    return np.setdiff1d(np.flatnonzero(is_held_up & during(in_flight.start, hung)), owners)
