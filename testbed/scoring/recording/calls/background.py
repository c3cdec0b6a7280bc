"""Finds the calls that a service makes of its own accord: health checks, pollers, pools that reconnect."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from testbed.scoring.recording.calls.backoff import steady_tries
from testbed.scoring.recording.calls.edges import UNSEEN, Edge, Ended, Flags, Positions, has_failed
from testbed.scoring.recording.calls.in_flight import InFlight
from testbed.scoring.recording.calls.rhythm import Follower
from testbed.scoring.recording.tables import Table

_PROBE_NAME = r"health[\w.-]*|(ready|live)(z|ness)?|readiness|alive|heartbeat|ping|metrics"
_PROBE = re.compile(rf"(HEAD|OPTIONS) .*|GET (/.*)?/_?({_PROBE_NAME})/?")
_AS_COMMON = 0.8
_STEADY = _NEARLY_ALL = 0.7
_HURRIES = 4  # A poller may call so many times as often once a call has failed.


class Gap(NamedTuple):
    """A stretch in which a poller was lost from sight."""

    calls: Positions  # Those that look like its own.
    room: int  # How many of them it may have made.


class Background:
    def __init__(self, edge: Edge, in_flight: InFlight, calm_until: float, asked: Collection[str]) -> None:
        """`asked` are the last parts of the paths that the loads ask for, which are then no probes."""
        self._calls, self._in_flight, self._calm_until = edge.calls, in_flight, calm_until
        calls, kinds = edge.calls, edge.calls["kind"]
        self._is_traced = in_flight.traced(calls) >= 0
        self._is_calm = calls["start"] < calm_until
        self._is_idle = in_flight.is_idle(calls["start"]) & ~self._is_traced
        self._is_in_step = in_flight.is_in_step(calls["start"])
        # Where requests wait for their calls, one that no request waited for is like one in idle time.
        is_held, usual = in_flight.holds(calls), self._is_calm & ~self._is_idle
        if (usual & self._is_in_step).any():
            usual &= self._is_in_step
        is_awaited = not usual.any() or bool(is_held[usual].mean() > 0.5)
        # Work that a service does once it has answered is now and then late enough to fall in idle time.
        outlives = ~in_flight.holds(calls, slack=0) & self._is_calm & ~self._is_idle
        is_put_off = outlives.sum() > _NEARLY_ALL * self._is_calm.sum() > 2
        if is_put_off and not (self._is_idle & (calls["start"] < 0)).any():
            self._is_idle, is_awaited = np.zeros(len(calls), bool), False
        self._is_stray = self._is_idle & (kinds == UNSEEN) & is_awaited
        self._is_unclaimed = self._is_idle | (~(is_held | self._is_in_step | self._is_traced) & is_awaited)
        self.found = np.zeros(len(calls), bool)
        self.gaps: list[Gap] = []
        is_probe = [asks_if_alive(route, asked) for route in edge.routes]
        if any(
            edge.routes
        ):  # Where calls can be read, a connection that asked nothing is a pool's or a probe.
            for kind in np.unique(kinds[calls["status"] == Ended.CONNECTED]).tolist():
                is_probe[int(kind)] = True
        by_kind = {kind: self._surely(kinds == kind, probes) for kind, probes in enumerate(is_probe)}
        for sure in by_kind.values():
            self.found |= sure
        self.are_retries = steady_tries(calls, in_flight, ~self.found & ~self._is_idle)
        for kind, sure in by_kind.items():
            if sure.any():
                self._follow(sure, np.isin(kinds, (kind, UNSEEN)))
        self.strays = self._is_stray & ~self.found
        if self.strays.sum() > 1:
            alike = np.flatnonzero((kinds == UNSEEN) & ~self.found & ~self.are_retries)
            self.gaps += _gaps(calls, alike, self.strays[alike], np.zeros(len(alike), bool), hurries=1)

    def _surely(self, of_kind: Flags, is_probe: bool) -> Flags:
        """Those of one kind that no request can have caused."""
        calls, untraced = self._calls, of_kind & ~self._is_traced
        is_seen = calls["kind"][of_kind].any()
        if is_probe:
            return untraced
        idle = of_kind & np.where(self._is_calm | is_seen, self._is_unclaimed, self._is_idle)
        if (
            of_kind & self._is_calm
        ).any() or not is_seen:  # Later, an idle call may be work that was put off.
            if not (idle & self._is_calm).any():
                return np.zeros(len(calls), bool)
            idle &= self._is_calm | is_seen
        is_passed_on = self._in_flight.are_all_traced and self._is_traced.sum() > 2
        if is_seen and idle.any() and (is_passed_on or self._is_unsteady_poller(of_kind, idle)):
            return untraced
        return idle

    def _is_unsteady_poller(self, of_kind: Flags, idle: Flags) -> bool:
        """A steady one is better followed, as that leaves any other calls of its kind."""
        if not self._ignores_the_load(of_kind, idle & self._is_idle):
            return False
        follower = Follower(self._calls[of_kind], idle[of_kind], self._is_in_step[of_kind])
        follower.follow(idle[of_kind])
        return bool(follower.on_beat[idle[of_kind]].mean() < _STEADY)

    def _ignores_the_load(self, of_kind: Flags, idle: Flags) -> bool:
        """Whether a kind is as common with no request in flight as with one, in the calm and after it."""
        starts = self._calls["start"]
        for start, end in ((0, self._calm_until), (self._calm_until, float(starts[-1]) + 1)):
            within = of_kind & (starts >= start) & (starts < end)
            idle_share = self._in_flight.idle_time(start, end) / max(end - start, 1e-9)
            if within.sum() > 2 and (idle & within).sum() < max(2, _AS_COMMON * idle_share * within.sum()):
                return False
        return bool((idle & (starts >= 0)).sum() > 2 and self._is_in_step[of_kind].mean() < 0.3)

    def _follow(self, sure: Flags, looks_alike: Flags) -> None:
        alike = np.flatnonzero(sure | (looks_alike & ~self.found & ~self._is_traced & ~self.are_retries))
        if sure[alike].all():
            return
        calls = self._calls[alike]
        follower = Follower(calls, sure[alike], self._is_in_step[alike])
        seen = follower.follow((sure | self._is_stray)[alike]) | sure[alike]
        _add_strays_at_its_pace(calls, seen, self._is_stray[alike])
        self.found[alike[seen]] = True
        self.gaps += _gaps(self._calls, alike, seen, follower.on_beat, _HURRIES)


def asks_if_alive(route: str, asked: Collection[str]) -> bool:
    return bool(_PROBE.fullmatch(route)) and route.rstrip("/").rpartition("/")[2] not in asked


def _period(sightings: Table) -> float:
    """Sightings miss some of a poller's calls, so their shorter gaps say the most."""
    return max(0.01, float(np.percentile(np.diff(sightings["start"]), 25))) if len(sightings) > 1 else np.inf


def _add_strays_at_its_pace(calls: Table, seen: Flags, is_stray: Flags) -> None:
    starts, period, last = calls["start"], _period(calls[seen]), -np.inf
    for call in np.flatnonzero(seen | is_stray).tolist():
        if seen[call] or starts[call] - last >= period / 2:
            seen[call], last = True, starts[call]


def _gaps(calls: Table, alike: Positions, seen: Flags, on_beat: Flags, hurries: int) -> Iterator[Gap]:
    calls, places = calls[alike], np.flatnonzero(seen).tolist()
    period, failed = _period(calls[seen]), has_failed(calls)
    if len(places) < 2:
        return
    # A beat much longer than the poller's others was found by chance, and may skip some of its calls.
    waits = calls["start"][places[1:]] - calls["end"][places[:-1]]
    on_beat = on_beat.copy()
    on_beat[places[1:]] &= waits < 1.5 * np.percentile(waits, 90)
    # Calls that stopped before the load began were those of a start-up.
    is_lasting = hurries > 1 and calls["start"][places[-1]] > (-2 * period if len(places) > 2 else 0)
    for before, after in zip(places, [*places[1:], len(calls)], strict=True):
        is_last = after == len(calls)
        if after == before + 1 or (not is_lasting if is_last else on_beat[after]):
            continue
        unseen = calls["start"][after - is_last] - calls["end"][before]
        room = unseen / period * (hurries if failed[before] else 1) - 0.5 * (not is_last)
        if room >= 1:
            yield Gap(alike[before + 1 : after], int(room))
