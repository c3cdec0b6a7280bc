"""Reads some requests from the history again, and joins each to the calls that it led to."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from testbed.history.folder import RunFolder
from testbed.history.requests import RequestEvent
from testbed.scoring.journeys.links import LinkRecord
from testbed.scoring.journeys.nesting import nest
from testbed.scoring.journeys.visits import Visit, mark_retries, visit_of, visits_of
from testbed.scoring.once import once
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Recording
from testbed.scoring.recording.calls.background import asks_if_alive
from testbed.scoring.recording.calls.edges import Ended, Flags, Positions
from testbed.scoring.recording.tables import Times
from testbed.scoring.spans import Span, merged
from testbed.scoring.windows import WHOLE_RUN

_FEW = 3000  # Requests. A run of so few is opened whole, once.
_MOST_READ = 50_000


@dataclass(frozen=True, eq=False)
class Journey:
    position: int  # In the recording's table.
    request: RequestEvent
    outcome: Outcome
    sends: list[Visit]

    @property
    def start(self) -> float:
        return self.request["at"]

    @property
    def end(self) -> float:
        return self.request["at"] + self.request["latency"]

    @property
    def first_token(self) -> float | None:
        """When it came. A request's own `ttft` leaves out the user's pauses."""
        steps = (step["at"] + step["ttft"] for step in self.request.get("steps", ()) if "ttft" in step)
        after = next(steps, self.request.get("ttft"))
        return None if after is None else self.start + after

    def visits(self) -> Iterator[tuple[int, Visit]]:
        """Each with its depth, and before the calls that it led to."""
        left = [(0, send) for send in reversed(self.sends)]
        while left:
            depth, visit = left.pop()
            yield depth, visit
            left += [(depth + 1, call) for call in reversed(visit.calls)]


class Journeys:
    """Of all requests in flight in some stretches of time, since they vie for the same calls."""

    def __init__(self, folder: RunFolder, recording: Recording, spans: list[Span], alone: set[int]) -> None:
        self.recording, self.spans, self.links = recording, spans, LinkRecord(recording)
        self.alone = alone  # Positions that are read with nothing beside them.
        self.by_position = dict(self._read(folder))
        self.asked: dict[str, list[Visit]] = defaultdict(list)  # By service, as the next two are.
        self.made: dict[str, list[Visit]] = defaultdict(list)
        for journey in self.by_position.values():
            for send in journey.sends:
                self.asked[send.service].append(send)
        for call in self._calls():
            self.made[str(call.caller)].append(call)
            if call.status != Ended.NO_ADDRESS:
                self.asked[call.service].append(call)
        self.strays = {
            name: nest(self.asked[name], calls, self.links.round_trip) for name, calls in self.made.items()
        }

    def _read(self, folder: RunFolder) -> Iterator[tuple[int, Journey]]:
        condition, table = self.recording.condition, self.recording.requests.table
        is_read = self._overlap(table["at"], table["at"] + table["latency"])
        is_read[list(self.alone)] = True
        positions = np.flatnonzero(is_read)
        by_line = dict(zip(table["line"][positions].tolist(), positions.tolist(), strict=True))
        loads = {load.name: load for load in condition.loads}
        outcomes = table["outcome"].tolist()
        for line, event in folder.read_lines(condition.name, by_line) if by_line else ():
            request, position = cast(RequestEvent, event), by_line[line]
            sends = visits_of(request, loads[request["load"]], self._service_at)
            for send in sends:
                send.went_wrong = outcomes[position] != Outcome.OK
                if position in self.alone and self.recording.calls.seen:
                    send.doubt = "too many requests were in flight to follow its calls"
            mark_retries(sends)
            yield position, Journey(position, request, Outcome(outcomes[position]), sends)

    @once
    def _service_at(self, host: str, site: str) -> str:
        condition = self.recording.condition
        copies = condition.services_at(f"//{host}")
        return next(iter([name for name in copies if condition.services[name].site == site] or copies), "")

    def _overlap(self, starts: Times, ends: Times) -> Flags:
        first, last = np.reshape(self.spans, (-1, 2)).T
        return np.asarray(np.searchsorted(first, ends, "right") > np.searchsorted(last, starts))

    def _calls(self) -> Iterator[Visit]:
        condition, calls = self.recording.condition, self.recording.calls
        for edge in calls.seen:
            if edge.caller not in condition.services or edge.caller == edge.service:
                continue
            table = edge.calls
            is_probe = np.array([asks_if_alive(route, calls.backgrounds.asked) for route in edge.routes])
            ends = np.fmax(
                table["end"], table["start"] + table["lookup"] + np.nan_to_num(table["unfinished"])
            )
            kept = self._overlap(table["start"], ends) & (table["status"] != Ended.CONNECTED)
            kept &= ~is_probe[table["kind"].astype(int)]
            # Calls that outlast their requests look like a poller's too, but never begin in idle time.
            is_idle = calls.backgrounds.in_flight(edge).is_idle(table["start"])
            may_poll = np.isin(table["kind"], table["kind"][is_idle & ~is_probe[table["kind"].astype(int)]])
            flags = (may_poll & (may_poll.any() and calls.backgrounds.of(edge).found))[kept].tolist()
            for row, is_background in zip(table[kept].tolist(), flags, strict=True):
                visit = visit_of(row, edge, condition)
                visit.is_background = is_background
                yield visit
        yield from self._undeclared_lookups()

    def _undeclared_lookups(self) -> Iterator[Visit]:
        names, services = self.recording.names, self.recording.condition.services
        for caller in names.undeclared.keys() & names.lookups.keys() & services.keys():
            for name in sorted(names.lookups[caller].keys() & names.undeclared[caller]):
                lookups = names.lookups[caller][name]
                for t, took, _ in lookups[
                    self._overlap(lookups["t"], lookups["t"] + lookups["took"])
                ].tolist():
                    yield Visit(caller, name, services[caller].site, t, t + took, Ended.NO_ADDRESS, t + took)


def open_up(folder: RunFolder, recording: Recording, positions: Positions, lead: float = 0) -> Journeys:
    """Those requests, with all that was in flight beside them, or up to `lead` times their wait before.

    Where that would be too many, the later positions are read alone, with none of their calls.
    """
    if len(recording.requests) <= _FEW:
        return _all(recording, folder)
    table, spans, alone, room = recording.requests.table, [], set(), _MOST_READ
    ends = np.sort(table["at"] + table["latency"])
    for position, (at, latency) in zip(
        positions.tolist(), table[positions][["at", "latency"]].tolist(), strict=True
    ):
        span = at - lead * latency, at + latency
        beside = int(np.searchsorted(recording.requests.at, span[1]) - np.searchsorted(ends, span[0]))
        if beside <= room and (lead or recording.calls.seen):
            spans.append(span)
            room = _MOST_READ - _in_flight(recording.requests.at, ends, merged(spans))
        else:
            alone.add(position)
    return Journeys(folder, recording, merged(spans), alone)


def _in_flight(starts: Times, ends: Times, spans: list[Span]) -> int:
    """In each of the spans, added up. Both arrays are in order."""
    first, last = np.reshape(spans, (-1, 2)).T
    return min(len(starts), int(np.sum(np.searchsorted(starts, last) - np.searchsorted(ends, first))))


@once
def _all(recording: Recording, folder: RunFolder) -> Journeys:
    return Journeys(folder, recording, WHOLE_RUN, set())


def spread(positions: Positions, most: int) -> Positions:
    """Evenly, with the first and the last."""
    return positions.take(np.linspace(0, len(positions) - 1, min(most, len(positions))).astype(np.intp))
