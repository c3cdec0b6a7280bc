"""Says what was wrong at a service that requests were put down to."""

import math
from collections import defaultdict
from statistics import median

from testbed.scoring.journeys.journeys import Journeys
from testbed.scoring.journeys.spending import Place, Spending
from testbed.scoring.journeys.visits import Visit
from testbed.scoring.outcomes import Outcome
from testbed.scoring.reasons.blame import Blame
from testbed.scoring.reasons.phrases import ending_of, name_of, seconds, under, unknown, usual
from testbed.scoring.reasons.queues import crowd_at, is_overtaken, queue_length, turned_away_at
from testbed.scoring.reasons.server_timing import part_that_took
from testbed.scoring.reasons.strain import Strain, fault_over
from testbed.scoring.recording.calls.edges import Ended
from testbed.scoring.result import Reason
from testbed.spec.ports import ports_in_use

# Lost replies may explain slow requests that are up to so many times as common as the losses were.
_BY_CHANCE = 2.5
_TURNS_READ = 30
_MANY_CALLS = 3
_SMALL, _SENT_AGAIN = 10_000, 0.9  # Bytes; and seconds until TCP repeats its opening.


class AtService:
    def __init__(self, journeys: Journeys, spending: Spending, name: str, blames: list[Blame]) -> None:
        self._journeys, self._spending, self._name = journeys, spending, name
        # Of many copies, the one that was blamed most stands for all.
        copies: dict[str, list[Blame]] = defaultdict(list)
        for blame in blames:
            copies[blame.visit.service if blame.visit else ""].append(blame)
        self._service, self._blames = max(copies.items(), key=lambda item: len(item[1]))
        self._visits = [blame.visit for blame in self._blames if blame.visit]
        self._spent = [spent for blame in self._blames for spent in blame.spent]
        self._crowd = crowd_at(journeys, self._service)

    def _reason(self, kind: str, text: str, fault: str | None = None) -> Reason:
        return Reason(kind=kind, text=text, service=self._name, fault=fault)

    def reason(self, how_common: float) -> Reason:
        """`how_common` is the share of all requests that these are."""
        if self._service not in self._journeys.recording.condition.services:
            return unknown("the record does not say which service was asked")
        longest = [max(blame.spent, key=lambda spent: spent.seconds) for blame in self._blames if blame.spent]
        spans = [(one.start, one.end) for one in longest] or [(v.start, v.end) for v in self._visits]
        strain = Strain(self._journeys.recording, self._service, spans)
        fault, name = strain.own_fault(), self._name
        if death := strain.death():
            return self._reason("service_down", f"{name} was down: {death}{under(fault)}", name_of(fault))
        if not self._spent:
            return self._failing(strain)
        if fault and not fault.spec.competes_for_resources:
            return self._reason("slow_service", f"{name} was slow{under(fault)}", fault.name)
        bursts = [one for one in self._journeys.recording.condition.faults if one.spec.request_rate]
        burst = fault_over(bursts, spans)
        fault = fault or strain.pressure() or burst
        queue = queue_length(self._crowd, self._visits)
        behind = f"; requests queued there, each behind about {queue:.0f}" if queue else ""
        calls = median(blame.visits for blame in self._blames)
        each = median(blame.seconds / blame.visits for blame in self._blames)
        every = [(visit.start, visit.end) for visit in self._journeys.asked[self._service]]
        if how := strain.thrashing():
            text = f"{name} was thrashing{self._part()}{under(fault)}: {how}{behind}"
            return self._reason("thrashing", text, name_of(fault))
        if how := strain.computing(each, every, is_overtaken(self._crowd, self._visits)):
            text = f"{name} was bound by the CPU{self._part()}{under(fault)}: {how}{behind}"
            return self._reason("cpu", text, name_of(fault))
        if queue:
            text = f"requests waited in a queue at {name}{under(burst)}, each behind about {queue:.0f}"
            return self._reason("queue", text + self._turns(), name_of(burst))
        if self._overflowed():
            return self._reason(
                "queue", f"{name} was slow to accept connections, and its queue of them overflowed"
            )
        if not self._part() and (doubt := self._doubt(how_common)):
            return unknown(f"the time seems to have gone in {name}, but {doubt}")
        if calls >= _MANY_CALLS:
            text = f"{name} was called about {calls:.0f} times a request, in turn, for {seconds(each)} each"
            return self._reason("many_calls", text + under(fault), name_of(fault))
        if usual(visit.was_left and bool(visit.tries) for visit in self._visits):
            return self._reason(
                "slow_service", f"{name} did not answer in time{under(fault)}", name_of(fault)
            )
        text = f"{name} itself was slow{self._part() or self._route()}{self._after()}{under(fault)}"
        return self._reason("slow_service", text, name_of(fault))

    def _overflowed(self) -> bool:
        """With no link on the way, only a full listen queue leaves a small request unacknowledged."""
        near = (
            visit for visit in self._visits if not self._journeys.links.ways(visit) and visit.sent < _SMALL
        )
        return 2 * sum((v.delivered or 0) - v.looked_up >= _SENT_AGAIN for v in near if v.delivered) > len(
            self._visits
        )

    def _route(self) -> str:
        route = usual(visit.route for visit in self._visits)
        return f" to answer {route}" if route else ""

    def _part(self) -> str:
        names = (
            part_that_took(blame.journey.request, blame.seconds, [call.seconds for call in visit.calls])
            for blame, visit in zip(self._blames, self._visits, strict=False)
            if blame.journey.sends[-1:] == [visit] and "headers" in blame.journey.request
        )
        return f" in what its Server-Timing calls {name}" if (name := usual(names)) else ""

    def _after(self) -> str:
        """It may have slept on a refusal, or worked on a fallback."""
        copies, failed = self._journeys.recording.condition.copies, []
        for blame, visit in zip(self._blames, self._visits, strict=False):
            began = max(blame.spent, key=lambda spent: spent.seconds).start
            call = next((call for call in visit.calls if call.has_failed and call.end == began), None)
            failed.append(call and f"{copies.get(call.service, call.service)} failed ({ending_of(call)})")
        return f", after its call to {what}" if (what := usual(failed)) else ""

    def _doubt(self, how_common: float) -> str | None:
        total = sum(spent.seconds for spent in self._spent)
        doubted = [spent for spent in self._spent if spent.doubt]
        if 2 * sum(spent.seconds for spent in doubted) > total:
            return max(doubted, key=lambda spent: spent.seconds).doubt
        risk = sum(spent.risk * spent.seconds for spent in self._spent) / total
        if how_common <= _BY_CHANCE * risk:
            link = self._journeys.recording.condition.links[max(self._spent, key=lambda s: s.risk).link].group
            return f"{link} may have lost or held up their replies, which would look the same"
        return None

    def _turns(self) -> str:
        """What the service was waiting for while it served each, if that took most of a turn."""
        served = [v for v in self._journeys.asked[self._service] if v.calls and not v.was_left]
        first = min(visit.start for visit in self._visits)
        served = sorted(served, key=lambda visit: abs(visit.start - first))[:_TURNS_READ]
        own, elsewhere = [], defaultdict(list)
        for visit in served:
            times: dict[Place, float] = defaultdict(float)
            for call in visit.calls:
                for spent in self._spending.inside(call, (call.start, call.end)):
                    times[spent.place] += spent.seconds
            place = max(times, key=times.__getitem__, default=None)
            if place is not None:
                elsewhere[place].append(times[place])
                own.append(visit.seconds - sum(times.values()) - self._journeys.links.round_trip(visit) * 2)
        for place, took in elsewhere.items():
            if 2 * len(took) > len(served) and median(took) > max(min(own), 0.02):
                where = {"link": "on", "lookup": "on looking up"}.get(place.kind, "in")
                return f"; the largest part of each turn, {seconds(median(took))}, went {where} {place.name}"
        return ""

    def _failing(self, strain: Strain) -> Reason:
        name, ending, condition = self._name, ending_of(self._visits[0]), self._journeys.recording.condition
        is_answered = self._visits[0].status > Ended.UNKNOWN
        did = f"{name} answered with {ending}" if is_answered else f"connections to {name} failed ({ending})"
        if fault := strain.own_fault():
            return self._reason("service_error", did + under(fault), fault.name)
        calls = [v.calls[-1] for v in self._visits if v.calls and not v.calls[-1].has_failed]
        if link := usual(map(self._journeys.links.refuser, calls), self._visits):
            link = condition.links[link].group
            return Reason(
                kind="blocked", text=f"{did} after a sign-in page on {link} answered its call", link=link
            )
        if suspect := self._suspect():
            service, call = suspect
            if fault := Strain(self._journeys.recording, call.service, [(call.start, call.end)]).own_fault():
                text = f"{did} after calling {service}, which was{under(fault)[1:]}"
                return Reason(kind="service_error", text=text, service=service, fault=fault.name)
            return unknown(f"{did} after calling {service}, in a protocol whose errors cannot be read")
        if held := turned_away_at(self._crowd, self._visits):
            return self._reason("queue", f"{did} when its queue was full, at {held:.0f} or more in progress")
        spans = [(visit.start, visit.end) for visit in self._visits]
        # Any fault may have broken what the record cannot see, such as a disk or a connection's state.
        fault = strain.pressure() or fault_over([f for f in condition.faults if not f.generated], spans)
        meanwhile = f", while the fault {fault.name} lasted" if fault else ""
        if self._never_worked():
            meanwhile = "; no request succeeded before any fault either" * bool(fault)
            meanwhile += "" if is_answered else self._other_port()
        alone = ", and none of its calls was seen to fail" * (
            is_answered and self._service in self._journeys.made
        )
        return self._reason("service_error", did + alone + meanwhile)

    def _never_worked(self) -> bool:
        recording = self._journeys.recording
        first = min((fault.start for fault in recording.condition.faults), default=math.inf)
        requests = recording.requests.table
        before = requests[requests["at"] + requests["latency"] < first]
        return len(before) > 1 and bool((before["outcome"] > Outcome.FALLBACK).all())

    def _other_port(self) -> str:
        """A port that Compose publishes on the host is easily taken for the container's."""
        condition = self._journeys.recording.condition
        exposed = condition.services[self._service].expose
        asked = ports_in_use(condition.services, condition.loads, self._service)
        if not (exposed and (unknown_ports := [port for port in asked if port not in exposed])):
            return ""
        return f"; it is asked on port {unknown_ports[0]}, and exposes {' and '.join(map(str, exposed))}"

    def _suspect(self) -> tuple[str, Visit] | None:
        """What it called last, if that may have failed unseen."""
        recording, last = self._journeys.recording, [visit.calls[-1] for visit in self._visits if visit.calls]
        suspects = [
            call
            for call in last
            if call.status in (Ended.ANSWERED, Ended.UNKNOWN)
            or Strain(recording, call.service, [(call.start, call.end)]).own_fault()
            if call.service in recording.condition.services
        ]
        service = usual((call.service for call in suspects), self._visits)
        call = next((call for call in suspects if call.service == service), None)
        return None if call is None else (recording.condition.copies.get(call.service, call.service), call)
