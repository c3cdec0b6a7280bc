"""One request as rows of bars: each thing that the load sent, and below it the calls that this led to."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from testbed.plan import Condition
from testbed.report.run_page.scales import Scale
from testbed.scoring.journeys.journeys import Journey
from testbed.scoring.journeys.spending import Spent
from testbed.scoring.journeys.visits import Visit
from testbed.scoring.reasons.phrases import ending_of
from testbed.scoring.reasons.server_timing import timed_parts
from testbed.scoring.recording.calls.edges import Ended

_FIRST_ROWS, _LAST_ROWS = 14, 6
_LEAST_SHARE, _MOST_PLACES = 0.03, 4
_PLACES = {
    "service": "in {}",
    "link": "on {}",
    "lookup": "looking up {}",
    "backoff": "between tries of {}",
    "polling": "between polls of {}",
    "generator": "before the load sent it",
}


class Bar(NamedTuple):
    part: str
    seconds: float
    left: float  # Per cent, as the next is.
    width: float


class Row(NamedTuple):
    depth: int
    label: str
    detail: str
    seconds: float
    ending: str
    has_failed: bool
    bars: list[Bar]


@dataclass(frozen=True)
class Waterfall:
    start: float
    end: float
    rows: list[Row | int]  # A number stands for so many rows that are left out.
    first_token: tuple[float, float] | None  # Its seconds, and its place.
    places: list[tuple[str, float]]  # Where its time went, the most first.
    server_timing: dict[str, float]
    doubt: str  # Why the time may have gone beyond the place that is shown.


def waterfall(journey: Journey, spent: list[Spent], condition: Condition) -> Waterfall:
    request, visits = journey.request, list(journey.visits())
    x = Scale(journey.start, max(journey.end, journey.start + 1e-6), 0, 100)
    left_out = len(visits) - _FIRST_ROWS - _LAST_ROWS
    shown = visits if left_out < 2 else visits[:_FIRST_ROWS] + visits[-_LAST_ROWS:]
    rows: list[Row | int] = [_row(depth, visit, x, condition) for depth, visit in shown]
    if left_out >= 2:
        rows.insert(_FIRST_ROWS, left_out)
    first = journey.first_token
    return Waterfall(
        journey.start,
        journey.end,
        rows,
        None if first is None else (first - journey.start, x(first)),
        _places(spent, request["latency"]),
        timed_parts(request),
        max(((one.seconds, one.doubt) for one in spent if one.doubt), default=(0, ""))[1],
    )


def _places(spent: list[Spent], whole: float) -> list[tuple[str, float]]:
    totals: dict[str, float] = defaultdict(float)
    for one in spent:
        words = _PLACES[one.place.kind].format(one.place.name or "the system")
        words += " or beyond" * bool(one.doubt) + ", behind another request" * bool(one.behind)
        totals[words] += one.seconds
    ranked = sorted(totals.items(), key=lambda item: -item[1])[:_MOST_PLACES]
    return [(words, seconds) for words, seconds in ranked if seconds >= _LEAST_SHARE * whole]


def _row(depth: int, visit: Visit, x: Scale, condition: Condition) -> Row:
    tries = f"try {visit.tries.index(visit) + 1}" if visit.tries else ""
    detail = ", ".join(filter(None, [visit.step and f"step {visit.step}", visit.route, tries]))
    bars = [Bar(part, b - a, x(a), round(x(b) - x(a), 1)) for part, a, b in _parts(visit) if b - a >= 5e-4]
    label = condition.copies.get(visit.service, visit.service) or "the system"
    return Row(depth, label, detail, visit.seconds, ending_of(visit), visit.has_failed, bars)


def _parts(visit: Visit) -> Iterator[tuple[str, float, float]]:
    """A part that was not timed by itself is in the one that follows."""
    never_connected = visit.connects and visit.delivered is not None and not visit.sent
    marks = [
        ("lookup", visit.looked_up),
        ("connect", visit.delivered if never_connected else visit.connected),
        ("upload", visit.delivered),
        ("wait", visit.end if visit.replied is None else visit.replied),
        ("download", visit.end),
    ]
    began = visit.start
    for part, mark in marks[:1] if visit.status == Ended.NO_ADDRESS else marks:
        if mark is not None and (until := min(mark, visit.end)) > began:
            yield part, began, until
            began = until
