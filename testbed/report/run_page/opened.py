"""The requests that the page opens up: the slowest, and a sample of those that failed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from testbed.history.folder import RunFolder
from testbed.history.requests import RequestEvent
from testbed.report.run_page.excerpts import Excerpt, fill
from testbed.report.run_page.waterfall import Waterfall, waterfall
from testbed.scoring.journeys.journeys import Journey, open_up, spread
from testbed.scoring.journeys.spending import Spending, Spent
from testbed.scoring.outcomes import OUTCOMES, Outcome
from testbed.scoring.recording import Recording
from testbed.scoring.recording.tables import Table

_MOST_FAILED, _MOST_SLOW = 40, 10
_MOST_LOGS = 3


@dataclass(frozen=True)
class Opened:
    position: int  # In the recording's table.
    outcome: str
    request: RequestEvent
    waterfall: Waterfall
    logs: dict[str, Excerpt]


def open_requests(folder: RunFolder, recording: Recording) -> tuple[list[Opened], list[Opened]]:
    """The slowest that were answered, the worst first; and the failed, in order of time."""
    table = recording.requests.table
    slowest, failed = _slowest(table), sorted(_failed(table))
    journeys = open_up(
        folder, recording, np.array([p for two in zip_longest(slowest, failed) for p in two if p is not None])
    )
    spending, opened = Spending(journeys), []
    for journey in (journeys.by_position[position] for position in slowest + failed):
        spent = spending.of(journey)
        drawn, logs = waterfall(journey, spent, recording.condition), dict(_logs(recording, journey, spent))
        opened.append(Opened(journey.position, OUTCOMES[journey.outcome], journey.request, drawn, logs))
    for service in recording.condition.services:
        wanting = [one for one in opened if service in one.logs]
        with suppress(ValueError):  # A log that someone has edited is shown as far as it can be read.
            fill([one.logs[service] for one in wanting], folder, recording, service)
    for one in opened:
        kept = [(service, excerpt) for service, excerpt in one.logs.items() if excerpt][:_MOST_LOGS]
        one.logs.clear()
        one.logs.update(kept)
    return opened[: len(slowest)], opened[len(slowest) :]


def _slowest(table: Table) -> list[int]:
    answered = np.flatnonzero(table["outcome"] <= Outcome.FALLBACK)
    waits = table["latency"][answered] - table["paused"][answered]
    return [int(position) for position in answered[np.argsort(-waits, kind="stable")[:_MOST_SLOW]]]


def _failed(table: Table) -> list[int]:
    """Each outcome gets a fair share of the places, spread evenly over its requests."""
    kinds = sorted((np.flatnonzero(table["outcome"] == o) for o in Outcome if o > Outcome.FALLBACK), key=len)
    chosen: list[int] = []
    for done, positions in enumerate(kinds):
        chosen += spread(positions, (_MOST_FAILED - len(chosen)) // (len(kinds) - done)).tolist()
    return chosen


def _logs(recording: Recording, journey: Journey, spent: list[Spent]) -> Iterator[tuple[str, Excerpt]]:
    """First of the services where it failed or spent the most, each around its own part in it."""
    condition, moments = recording.condition, dict[str, tuple[float, float]]()
    by_time = [one.visit for one in sorted(spent, key=lambda one: -one.seconds) if one.visit]
    visits = [visit for _, visit in journey.visits()]
    for visit in [*(visit for visit in reversed(visits) if visit.has_failed), *by_time, *visits]:
        moments.setdefault(visit.service, (visit.start, min(visit.end, journey.end)))
    for name, service in condition.services.items():
        # Of thirty phones' logs, only that of the phone which asked bears on a request.
        if name not in condition.copies or service.site == journey.request["site"]:
            moments.setdefault(name, (journey.start, journey.end))
    return ((name, Excerpt(own)) for name, own in moments.items() if name in condition.services)
