"""Tells a queue from a service that is simply slow, though both hold many requests at once."""

from typing import NamedTuple

import numpy as np

from testbed.scoring.journeys.journeys import Journeys
from testbed.scoring.journeys.visits import Visit
from testbed.scoring.once import once
from testbed.scoring.recording.calls.edges import Flags
from testbed.scoring.recording.tables import Times
from testbed.scoring.spans import during, merged

_MOSTLY, _FEW = 0.7, 0.02
_FEWEST = 3


class Crowd(NamedTuple):
    """All of one service's visits."""

    places: dict[Visit, int]
    start: Times
    took: Times
    own: Times  # The part of that with none of its calls open.
    ahead: Times  # The others that it held when each came.
    is_served: Flags
    is_known: Flags  # All that were ahead of it were read.

    def of(self, visits: list[Visit]) -> list[int]:
        return [self.places[visit] for visit in visits if visit in self.places]


@once
def crowd_at(journeys: Journeys, service: str) -> Crowd:
    visits = sorted(journeys.asked.get(service, ()), key=lambda visit: visit.looked_up)
    start, end = np.reshape([(visit.looked_up, visit.end) for visit in visits], (-1, 2)).T
    ahead = np.maximum(0, np.arange(len(start)) - np.searchsorted(np.sort(end), start, "right"))
    is_served = np.array([not (visit.was_left or visit.has_failed) for visit in visits], bool)
    own = end - start - [_in_calls(visit) + journeys.links.round_trip(visit) for visit in visits]
    places = {visit: place for place, visit in enumerate(visits)}
    return Crowd(
        places, start, end - start, own, ahead.astype(float), is_served, during(start, journeys.spans)
    )


def _in_calls(visit: Visit) -> float:
    return sum(end - start for start, end in merged([(c.start, min(c.end, visit.end)) for c in visit.calls]))


def is_overtaken(crowd: Crowd, slow: list[Visit]) -> bool:
    """Whether others came and went while these waited."""
    passed = []
    for place in crowd.of(slow):
        first, took = crowd.start[place], crowd.own[place]
        later = slice(place + 1, int(np.searchsorted(crowd.start, first + took / 2)))
        passed += (crowd.is_served[later] & (crowd.own[later] < took / 3)).tolist()
    return bool(passed) and float(np.mean(passed)) > 0.5


def queue_length(crowd: Crowd, slow: list[Visit]) -> float | None:
    """How many were typically ahead of these, if that is what made them slow.

    A queue builds up: one that finds half as many ahead waits about half as long, and none that finds few
    waits long. A service that turns slow is so for the first to come, and then quick again at once.
    """
    own, served = crowd.of(slow), crowd.is_served & crowd.is_known
    if not own or served.sum() < _FEWEST or is_overtaken(crowd, slow):
        return None
    wait = min(float(np.median(crowd.took[own])), float(crowd.took[served].max()))
    alike = served & (np.abs(crowd.took - wait) <= wait / 4)
    if wait < 0.4 * np.median(crowd.took[own]) or not alike.any():
        return None
    if (length := float(np.median(crowd.ahead[alike]))) < 1:
        return None
    crowded = served & (crowd.ahead > 0)
    if not _rise_together(crowd.ahead[crowded], crowd.took[crowded]):
        return None
    had_few = crowd.is_known & (crowd.ahead <= length / 2)
    is_long = crowd.is_known & (crowd.took >= 0.9 * wait)
    halfway = crowd.took[served & had_few & (crowd.ahead >= length // 4)] / wait
    if not len(halfway) or (is_long & had_few).sum() > _FEW * is_long.sum():
        return None
    builds_up = np.mean((halfway > 0.1) & (halfway < 0.8)) >= _MOSTLY
    return float(np.median(crowd.ahead[own])) if builds_up else None


def _rise_together(ahead: Times, took: Times) -> bool:
    is_varied = len(ahead) > 1 and np.ptp(ahead) > 0 and np.ptp(took) > 0
    return bool(is_varied and np.corrcoef(ahead, took)[0, 1] >= _MOSTLY)


def turned_away_at(crowd: Crowd, refused: list[Visit]) -> float | None:
    """How many it held when it refused these, if it served nearly all who found fewer."""
    own, served = crowd.of(refused), crowd.is_served & crowd.is_known
    if len(own) < _FEWEST or served.sum() < _FEWEST:
        return None
    held = float(np.percentile(crowd.ahead[own], 20, method="lower"))
    return held if held >= 1 and np.mean(crowd.ahead[served] < held) >= 0.8 else None
