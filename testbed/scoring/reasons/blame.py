"""What one request's slowness or failure is put down to, set against requests that went well."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from testbed.scoring.journeys.journeys import Journey, Journeys
from testbed.scoring.journeys.spending import Place, Spending, Spent
from testbed.scoring.journeys.visits import Visit
from testbed.scoring.outcomes import Outcome
from testbed.scoring.reasons.culprits import Culprits
from testbed.scoring.recording.calls.edges import Ended
from testbed.scoring.spans import Span

_FEWEST_SOUND = 2
_WEIGHTY = 0.3  # Of a request's time. A second place that took so much is blamed too.
_HOPELESS = 0.1  # Seconds. A call that was dropped sooner was not dropped for being slow.


class Blame(NamedTuple):
    journey: Journey
    place: Place | None  # None: nothing in it failed.
    weight: float = 1
    spent: tuple[Spent, ...] = ()  # Where it is time that is blamed: that at the place,
    whole: float = 0  # of so many seconds in all,
    usual: float | None = None  # and what a sound request spends there.
    failure: Visit | None = None  # What failed, or was given up.
    skipped_by: str = ""  # The service that made no call, as an earlier request's had failed so.

    @property
    def seconds(self) -> float:
        return sum(spent.seconds for spent in self.spent)

    @property
    def visits(self) -> int:
        """How many it made to the place. Tries of one call count once."""
        return len(
            {
                spent.visit.tries[0] if spent.visit.tries else spent.visit
                for spent in self.spent
                if spent.visit
            }
        )

    @property
    def visit(self) -> Visit | None:
        return max(self.spent, key=lambda spent: spent.seconds).visit if self.spent else self.failure


class Blamer:
    """For one load."""

    def __init__(
        self, journeys: Journeys, spending: Spending, culprits: Culprits, sound: list[Journey]
    ) -> None:
        self._journeys, self._spending, self._culprits = journeys, spending, culprits
        self._copies = journeys.recording.condition.copies
        sound = sound if len(sound) >= _FEWEST_SOUND else []
        times = [_by_place(spending.of(journey, culprits.span_of(journey))) for journey in sound]
        self._usual = {
            place: median(sum(spent.seconds for spent in own.get(place, ())) for own in times)
            for place in {place for own in times for place in own}
        }
        seen = Counter(kind for journey in sound for kind in {self._kind(v) for _, v in journey.visits()})
        self._is_usual = {kind for kind, count in seen.items() if 2 * count >= len(sound)}

    def _group(self, service: str) -> str:
        return self._copies.get(service, service)

    def _kind(self, visit: Visit) -> tuple[str, str, int | None]:
        return (
            self._group(visit.caller or ""),
            self._group(visit.service),
            visit.status if visit.has_failed else None,
        )

    def of(self, journey: Journey) -> list[Blame]:
        if self._culprits.are_slow or journey.outcome == Outcome.TIMEOUT or self._is_only_held_up(journey):
            return self._for_time(journey, self._spending.of(journey, self._culprits.span_of(journey)))
        failure = self._first_failure(journey.sends, prefers_last=journey.outcome != Outcome.FALLBACK)
        if failure is None or not failure.calls:
            for visit in [failure] if failure else journey.sends[-1:]:
                if found := self._skipped(journey, visit):
                    return found
        return self._for_failure(journey, failure) if failure else [Blame(journey, None)]

    def _is_only_held_up(self, journey: Journey) -> bool:
        return journey.outcome == Outcome.OK and self._culprits.noun in ("unserved", "unrecovered")

    def _for_time(self, journey: Journey, spent: list[Spent], failure: Visit | None = None) -> list[Blame]:
        places, whole = _by_place(spent), sum(one.seconds for one in spent)
        beyond = {
            place: max(0, sum(one.seconds for one in own) - self._usual.get(place, 0))
            for place, own in places.items()
        }
        if not (total := sum(beyond.values())):
            return [Blame(journey, None)]
        least = min(_WEIGHTY * total, max(beyond.values()))
        return [
            Blame(journey, place, extra / total, tuple(places[place]), whole, self._usually(place), failure)
            for place, extra in beyond.items()
            if extra >= least
        ]

    def _usually(self, place: Place) -> float | None:
        return self._usual.get(place, 0) if self._usual else None

    def _first_failure(self, visits: list[Visit], prefers_last: bool) -> Visit | None:
        """The deepest that no retry made good, and that sound requests do not have too."""
        for visit in reversed(visits) if prefers_last else visits:
            if visit.tries and visit is not visit.tries[-1]:
                continue
            if _was_given_up(visit) and visit.caller is not None:
                if self._kind(visit) not in self._is_usual or not visit.has_failed:
                    return visit
            elif deeper := self._first_failure(visit.calls, prefers_last):
                return deeper
            elif visit.has_failed and self._kind(visit) not in self._is_usual:
                return visit
        return None

    def _for_failure(self, journey: Journey, failure: Visit) -> list[Blame]:
        span: Span = failure.start, min(failure.end, failure.parent.end if failure.parent else failure.end)
        if _was_given_up(failure) and span[1] - span[0] >= _HOPELESS:
            return self._for_time(journey, self._spending.inside(failure, span), failure)
        spent = self._spending.inside(failure, span)
        if failure.status == Ended.NO_ADDRESS:
            return [
                Blame(journey, spent[0].place if spent else Place("lookup", failure.service), failure=failure)
            ]
        if link := self._journeys.links.refuser(failure):
            group = self._journeys.recording.condition.links[link].group
            return [Blame(journey, Place("link", group), failure=failure)]
        return [Blame(journey, Place("service", self._group(failure.service)), failure=failure)]

    def _skipped(self, journey: Journey, visit: Visit) -> list[Blame]:
        """A breaker: the service skips what sound requests call, since its last call there failed."""
        if visit.has_failed and visit.status < 400:
            return []
        for earlier in self._last_calls(visit):
            caller, service, _ = self._kind(earlier)
            is_needed = (caller, service, None) in self._is_usual and self._kind(
                earlier
            ) not in self._is_usual
            if (
                is_needed
                and earlier.has_failed
                and all(call.service != earlier.service for call in visit.calls)
            ):
                found = self._for_failure(journey, self._first_failure([earlier], True) or earlier)
                return [blame._replace(skipped_by=caller) for blame in found if blame.place]
        return []

    def _last_calls(self, visit: Visit) -> Iterator[Visit]:
        """To each other service, the last that had ended when this visit did."""
        last: dict[str, Visit] = {}
        for call in self._journeys.made.get(visit.service, ()):
            if call.end <= visit.end and (call.service not in last or call.start > last[call.service].start):
                last[call.service] = call
        yield from last.values()


def _was_given_up(visit: Visit) -> bool:
    """A caller may also answer without it, and leave it running."""
    outlives = visit.parent is not None and visit.end > visit.parent.end + _HOPELESS
    return visit.status == Ended.ABANDONED or outlives


def _by_place(spent: list[Spent]) -> dict[Place, list[Spent]]:
    places = defaultdict(list)
    for one in spent:
        places[one.place].append(one)
    return places
