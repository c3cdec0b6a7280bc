"""A sample of a condition's failed requests, each with what the services logged meanwhile."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from heapq import heappush, heappushpop
from typing import NamedTuple

import numpy as np

from testbed.history.folder import RunFolder
from testbed.history.requests import RequestEvent
from testbed.scoring.outcomes import OUTCOMES, Outcome
from testbed.scoring.recording import Recording
from testbed.scoring.spans import merged

MOST_SHOWN = 40
_LOG_MARGIN = 1.0
_LINES_AT_EACH_END = 6
_MOST_SERVICES = 3
_SCHEDULED = re.compile(rb'"at": ?([-+.\deE]+)')


class LogLine(NamedTuple):
    at: float | None  # None: lines were left out here.
    text: str


class Excerpt:
    """The lines of a log that lie nearest to each of some moments."""

    def __init__(self, moments: tuple[float, float]) -> None:
        self._nearest: list[tuple[float, list[tuple[float, int, LogLine]]]] = [(at, []) for at in moments]

    def add(self, number: int, at: float, text: str) -> None:
        for moment, kept in self._nearest:
            keep = heappush if len(kept) < _LINES_AT_EACH_END else heappushpop
            keep(kept, (-abs(at - moment), number, LogLine(at, text)))

    def __iter__(self) -> Iterator[LogLine]:
        lines = {number: line for _, kept in self._nearest for _, number, line in kept}
        previous = min(lines) - 1
        for number in sorted(lines):
            if skipped := number - previous - 1:
                yield LogLine(None, f"({skipped} more)")
            yield lines[number]
            previous = number


@dataclass
class Failure:
    position: int  # In the recording's table.
    outcome: str
    request: RequestEvent
    logs: dict[str, Excerpt] = field(default_factory=dict)

    @property
    def moments(self) -> tuple[float, float]:
        return self.request["at"], self.request["at"] + self.request["latency"]


def sample_failures(folder: RunFolder, recording: Recording) -> list[Failure]:
    failures = sorted(_read(folder, recording, _choose(recording)), key=lambda failure: failure.position)
    for service in recording.condition.services if failures else ():
        # A log that someone has edited is shown as far as it can be read.
        with suppress(ValueError):
            _add_log(folder, recording, service, failures)
    return failures


def _choose(recording: Recording) -> list[int]:
    """Each outcome gets a fair share of the places, spread evenly over its requests."""
    outcomes = recording.requests.table["outcome"]
    kinds = sorted((np.flatnonzero(outcomes == o) for o in Outcome if o > Outcome.FALLBACK), key=len)
    chosen: list[int] = []
    for done, positions in enumerate(kinds):
        count = min(len(positions), (MOST_SHOWN - len(chosen)) // (len(kinds) - done))
        chosen += positions[np.linspace(0, len(positions) - 1, count).astype(int)].tolist()
    return chosen


def _read(folder: RunFolder, recording: Recording, positions: list[int]) -> Iterator[Failure]:
    """Parses only the lines that may be wanted, which is several times quicker than parsing all."""
    table, loads = recording.requests.table, recording.condition.loads
    wanted = {
        (float(table["at"][p]), loads[table["load"][p]].name, float(table["latency"][p])): p
        for p in positions
    }
    times = {repr(at).encode() for at, _, _ in wanted} | {f"{at:.0f}".encode() for at, _, _ in wanted}
    if not wanted:
        return
    with folder.history_path(recording.condition.name).open("rb") as file:
        for line in file:
            if times.isdisjoint(_SCHEDULED.findall(line)):
                continue
            with suppress(ValueError, KeyError):
                request = json.loads(line)
                position = wanted.pop((request["at"], request["load"], request["latency"]))
                yield Failure(position, OUTCOMES[table["outcome"][position]], request)


def _add_log(folder: RunFolder, recording: Recording, service: str, failures: list[Failure]) -> None:
    condition = recording.condition
    # Of thirty phones' logs, only that of the phone which asked bears on a request.
    concerned = [
        (failure, failure.moments[0] - _LOG_MARGIN, failure.moments[1] + _LOG_MARGIN)
        for failure in failures
        if len(failure.logs) < _MOST_SERVICES
        and (service not in condition.copies or condition.services[service].site == failure.request["site"])
    ]
    edges = [edge for span in merged([(start, end) for _, start, end in concerned]) for edge in span]
    for number, (t, text) in enumerate(folder.read_log(condition.name, service) if concerned else ()):
        at = t - recording.timeline.zero
        for failure, start, end in concerned if bisect_right(edges, at) % 2 else ():
            if start <= at <= end:
                if service not in failure.logs:
                    failure.logs[service] = Excerpt(failure.moments)
                failure.logs[service].add(number, at, text)
