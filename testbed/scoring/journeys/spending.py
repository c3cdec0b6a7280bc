"""Puts each moment of a request down to the one place where it was waiting."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from testbed.scoring.journeys.journeys import Journey, Journeys
from testbed.scoring.journeys.links import Transit
from testbed.scoring.journeys.visits import Visit
from testbed.scoring.once import once
from testbed.scoring.recording.calls.edges import Ended
from testbed.scoring.spans import Span
from testbed.scoring.windows import span_of

_MOST_DEPTH = 12
_NOTICEABLE = 0.1  # Seconds. No shorter wait is worth a search for what else it may have been.
_MOSTLY = 0.7
_ASKS_AGAIN = 4.5  # A client repeats a lookup after 5 s.


class Place(NamedTuple):
    """All copies of a service or a link are one place."""

    kind: Literal["service", "link", "lookup", "backoff", "polling", "generator"]
    name: str = ""  # For a lookup or a backoff, that of the service that was wanted.


class Spent(NamedTuple):
    place: Place
    start: float
    end: float
    visit: Visit | None = None
    link: str = ""  # The copy that it was on; or that may have lost the reply that it waited for,
    risk: float = 0  # by this chance.
    doubt: str = ""  # Why it may belong elsewhere.
    behind: str = ""  # The service in which it waited for another request, which was at this place.

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Spending:
    def __init__(self, journeys: Journeys) -> None:
        self._journeys, self._links = journeys, journeys.links
        self._recording, self._condition = journeys.recording, journeys.recording.condition

    def of(self, journey: Journey, span: Span | None = None) -> list[Spent]:
        """The user's own pauses, between steps, are left out."""
        found, before = [], None
        for send in journey.sends:
            if before is None:
                found.append(Spent(Place("generator"), journey.start, journey.start + journey.request["lag"]))
            elif send.step == before.step:
                found.append(self._between(before, send.start))
            found += self.inside(send, (send.start, send.end))
            before = send
        if (
            before is not None
            and not before.was_left
            and (before.has_failed or journey.request["end"] == "timeout")
        ):
            found.append(self._between(before, journey.end))
        return _clipped(found, span or (journey.start, journey.end))

    def _between(self, before: Visit, until: float) -> Spent:
        place = Place("backoff" if before.has_failed else "polling", self._group(before.service))
        return Spent(place, before.end, until, before)

    def _group(self, service: str) -> str:
        return self._condition.copies.get(service, service)

    def _on_link(self, link: str, span: Span, visit: Visit) -> Spent:
        return Spent(Place("link", self._condition.links[link].group), *span, visit, link)

    def inside(self, visit: Visit, span: Span, depth: int = 0) -> list[Spent]:
        found = [self._lookup(visit)] if visit.looked_up > visit.start else []
        (first, last), end = self.transit(visit).served, min(visit.end, span[1])
        calls = [call for call in visit.calls if call.end > first] if depth < _MOST_DEPTH else []
        # From the end backward, so that of calls made side by side, only the one that held it up counts.
        while calls := [call for call in calls if max(call.start, first) < min(end, last)]:
            call = max(calls, key=lambda call: (min(call.end, end, last), -call.start))
            own = max(call.start, first), min(call.end, end, last)
            found += self._outside_calls(visit, (own[1], end), call, depth)
            found += self.inside(call, own, depth + 1)
            end = own[0]
        found += self._outside_calls(visit, (visit.looked_up, end), None, depth)
        return _clipped(found, span)

    @once
    def transit(self, visit: Visit) -> Transit:
        return self._links.transit(visit)

    def _lookup(self, visit: Visit) -> Spent:
        """A lookup that met an outage or a full link is only the first packet to do so."""
        span, site = (visit.start, visit.looked_up), visit.origin
        names = site, self._condition.sites[site].group
        faults = (
            f for f in self._condition.faults if f.spec.only_fails_lookups and f.spec.aims_at("site", *names)
        )
        is_faulty = any(fault.start < span[1] and span[0] < span_of(fault)[1] for fault in faults)
        sent = span[0], min(span[1], span[0] + 1)
        if not is_faulty and (link := self._links.in_trouble(self._links.ways(visit), sent)):
            return self._on_link(link, span, visit)
        return Spent(Place("lookup", self._group(visit.service)), *span, visit)

    def _outside_calls(self, visit: Visit, gap: Span, before: Visit | None, depth: int) -> Iterator[Spent]:
        """`before` is the call that this time follows."""
        if gap[1] <= gap[0]:
            return
        transit = self.transit(visit)
        cuts = {t for span in (*(span for span, _ in transit.crossing), transit.unheard) for t in span}
        for span in pairwise([gap[0], *sorted(t for t in cuts if gap[0] < t < gap[1]), gap[1]]):
            middle = sum(span) / 2
            own = Spent(Place("service", self._group(visit.service)), *span, visit)
            if link := next((link for (a, b), link in transit.crossing if a <= middle < b), None):
                yield self._on_link(link, span, visit)
            elif (
                before
                and before.tries
                and before.has_failed
                and (before is not before.tries[-1] or visit.was_left)
            ):
                yield Spent(Place("backoff", self._group(before.service)), *span, before)
            elif own.seconds < _NOTICEABLE:
                yield own
            elif hung := self._hung_ahead(visit, span):
                ahead = self.inside(hung, span, depth + _MOST_DEPTH // 2) if depth < _MOST_DEPTH else [own]
                yield from (spent._replace(behind=own.place.name) for spent in ahead)
            else:
                is_unheard = transit.unheard[0] <= middle < transit.unheard[1]
                doubt = "its host did not acknowledge what was sent" if is_unheard else ""
                risk, link = max(self._risks(visit, span, before))
                doubt = doubt or visit.doubt or self._doubt(visit, span, before)
                yield own._replace(doubt=doubt, risk=risk, link=link)

    def _risks(self, visit: Visit, span: Span, before: Visit | None) -> Iterator[tuple[float, str]]:
        """Losses that leave no mark: of its reply, of the middle of a call's, or of a lookup for IPv6."""
        for transit in map(self.transit, filter(None, (visit, before))):
            yield transit.risk, transit.risky_link
        looks_up = visit.service and self._group(visit.service) in self._recording.names.lookups
        if looks_up and (span[1] - span[0] >= _ASKS_AGAIN or (visit.was_left and span[1] == visit.end)):
            yield self._links.lookup_risk(self._condition.services[visit.service].site, span)

    def _hung_ahead(self, visit: Visit, span: Span) -> Visit | None:
        """Another request's call that lasted through this time, in which the service answered nobody."""
        calls, starts, ends, answered = self._activity(visit.service)
        length = span[1] - span[0]
        quiet_until = span[0] + _MOSTLY * length
        if bisect_left(answered, quiet_until) > bisect_left(answered, span[0]):
            return None
        lasting = (
            calls[i] for i in np.flatnonzero((starts <= span[0] + _NOTICEABLE) & (ends >= quiet_until))
        )
        return next((call for call in lasting if call.parent is not visit and self._is_stuck(call)), None)

    def _is_stuck(self, call: Visit) -> bool:
        """One that is always as slow may just be running beside the others."""
        if call.has_failed or call.was_left:
            return True
        return call.seconds > 3 * self._usual_seconds(str(call.caller), call.service)

    @once
    def _usual_seconds(self, caller: str, service: str) -> float:
        return float(np.median([c.seconds for c in self._journeys.made[caller] if c.service == service]))

    @once
    def _activity(self, service: str) -> tuple[list[Visit], np.ndarray, np.ndarray, list[float]]:
        calls = [call for call in self._journeys.made.get(service, ()) if call.parent is not None]
        answered = sorted(visit.end for visit in self._journeys.asked.get(service, ()) if not visit.was_left)
        return calls, np.array([c.start for c in calls]), np.array([c.end for c in calls]), answered

    def _doubt(self, visit: Visit, span: Span, before: Visit | None) -> str:
        """Why time in a service, with none of its calls open, may have been spent waiting for another."""
        recording, service = self._recording, visit.service
        if not service:
            return "what a locustfile asks is not recorded"
        if span[1] > recording.calls.watched_until:
            return recording.calls.why_unwatched
        if before is not None and before.status == Ended.UNKNOWN:
            return f"the end of its call to {self._group(before.service)} was not seen"
        if before is not None and before.status == Ended.ANSWERED and self._is_under_a_fault(before):
            return f"the reply from {self._group(before.service)}, which cannot be read, may have stalled"
        for stray in self._journeys.strays.get(service, ()):
            covered = min(stray.end, span[1]) - stray.start
            if stray.start >= span[0] - _NOTICEABLE and covered >= (span[1] - span[0]) / 2:
                return f"a call to {self._group(stray.service)} was open, which it may have been waiting for"
        if not visit.route and visit.caller and (worker := self._worker_on(service)):
            return f"{worker}, which no request calls, uses it too, so it may only hold that service's queue"
        hosts = recording.names.undeclared.get(self._group(service), ())
        if address := next((host for host in hosts if host.replace(".", "").isdigit()), None):
            return f"its calls to {address} are not recorded"
        return ""

    def _is_under_a_fault(self, call: Visit) -> bool:
        names = call.service, self._group(call.service)
        aimed = [span_of(f) for f in self._condition.faults if f.spec.aims_at("service", *names)]
        aimed += [span for way in self._links.ways(call) for span in self._links.outages(way.link)]
        return any(start < call.end + 1 and call.start < end for start, end in aimed)

    @once
    def _worker_on(self, service: str) -> str | None:
        asked = self._journeys.asked
        callers = sorted({visit.caller for visit in asked[service] if visit.caller})
        return next((self._group(caller) for caller in callers if not asked.get(caller)), None)


def _clipped(spent: list[Spent], span: Span) -> list[Spent]:
    inside = (one._replace(start=max(one.start, span[0]), end=min(one.end, span[1])) for one in spent)
    return sorted((one for one in inside if one.end > one.start), key=lambda one: one.start)
