"""Follows the requests that count against a gate, and gives the few reasons that most of them share."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from statistics import median

import numpy as np

from testbed.history.folder import RunFolder
from testbed.scoring.journeys.journeys import Journeys, open_up, spread
from testbed.scoring.journeys.spending import Spending
from testbed.scoring.journeys.visits import Visit
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.reasons.at_services import AtService
from testbed.scoring.reasons.blame import Blame, Blamer
from testbed.scoring.reasons.culprits import Culprits, culprits_of
from testbed.scoring.reasons.of_answers import of_answers
from testbed.scoring.reasons.on_links import on_link, on_lookup
from testbed.scoring.reasons.phrases import UNKNOWN, ending_of, name_of, seconds, under, unknown, usual
from testbed.scoring.reasons.strain import Strain
from testbed.scoring.recording.calls.edges import Positions
from testbed.scoring.result import GateResult, Reason
from testbed.spec.gates import Gate

_MOST_REASONS, _LEAST_WEIGHT = 3, 0.25  # Of the first reason's.
_MOST_FOLLOWED, _FEWEST_FOLLOWED, _MOST_SOUND = 200, 12, 30
_MOST_READ = 20_000  # Requests, with all that were in flight beside those that are followed.
_LEAD = 2  # Times a request's wait: enough to see a queue build up before the first.
_AT_ONCE = 0.05
_MECHANISMS = ("slow_service", "service_error", "queue", "cpu")  # Which retries may have brought about.


def reasons_of_requests(judged: GateResult, gate: Gate, stretch: Stretch, folder: RunFolder) -> list[Reason]:
    recording, culprits = stretch.recording, culprits_of(judged, gate, stretch)
    if culprits is None:
        return [unknown("the gate asks for more of what a user would not want, so no request is at fault")]
    if not len(culprits.positions):
        is_unneeded = "fallback" in gate.metric
        return [
            Reason(kind="no_fallback", text="the normal path went on answering, with no fallback")
        ] * is_unneeded
    table = recording.requests.table
    beside = (
        len(table) / max(recording.horizon, 1) * (_LEAD + 2) * np.median(table["latency"][culprits.positions])
    )
    followed = spread(
        culprits.positions, int(np.clip(_MOST_READ / (beside + 1), _FEWEST_FOLLOWED, _MOST_FOLLOWED))
    )
    loads = np.unique(table["load"][followed]).tolist()
    sound = {
        load: spread(culprits.sound[table["load"][culprits.sound] == load], _MOST_SOUND) for load in loads
    }
    journeys = open_up(folder, recording, _in_turn(followed, *sound.values()), _LEAD)
    sound = {load: own[~np.isin(own, list(journeys.alone))] for load, own in sound.items()}
    if not (is_alone := np.isin(followed, list(journeys.alone))).all():
        followed = followed[~is_alone]
    spending, alike = Spending(journeys), defaultdict[object, list[Blame]](list)
    for load in loads:
        blamer = Blamer(journeys, spending, culprits, [journeys.by_position[p] for p in sound[load].tolist()])
        for position in followed[table["load"][followed] == load].tolist():
            for blame in blamer.of(journeys.by_position[position]):
                alike[_kind_of(blame)].append(blame)
    ranked = sorted(alike.values(), key=_weight, reverse=True)[:_MOST_REASONS]
    telling = _Telling(journeys, spending, culprits, len(followed))
    return [telling.of(blames) for blames in ranked if _weight(blames) >= _LEAST_WEIGHT * _weight(ranked[0])]


def _in_turn(*samples: Positions) -> Positions:
    """So that each has its part of whatever room there is."""
    return np.array([each for some in zip_longest(*samples) for each in some if each is not None])


def _kind_of(blame: Blame) -> object:
    if blame.place is None:
        return blame.journey.outcome
    # A link that is out makes some requests wait and others fail, but a service does each for its own cause.
    is_refusal = blame.place.kind == "service" and not blame.spent
    return blame.place, blame.failure.status if is_refusal and blame.failure else None


def _weight(blames: list[Blame]) -> float:
    return sum(blame.weight for blame in blames)


class _Telling:
    def __init__(self, journeys: Journeys, spending: Spending, culprits: Culprits, followed: int) -> None:
        self._journeys, self._spending = journeys, spending
        self._culprits, self._followed = culprits, followed
        self._recording = journeys.recording

    def of(self, blames: list[Blame]) -> Reason:
        share, starts = len(blames) / self._followed, [blame.journey.start for blame in blames]
        reason = self._cause(blames, share * len(self._culprits.positions))
        said = [reason.text]
        if retries := "; ".join(self._retries(blames)):
            is_storm = reason.kind in (*_MECHANISMS, "retries", UNKNOWN)
            said = [retries, *said] if is_storm else [*said, retries]
            reason.kind = "retries" if is_storm else reason.kind
        if behind := usual(max(b.spent, key=lambda s: s.seconds).behind if b.spent else "" for b in blames):
            said.append(f"most waited in {behind} for an earlier request, which that had held up")
        if skipper := usual(blame.skipped_by for blame in blames):
            said.append(f"{skipper} then stopped calling, as a breaker does")
        reason.step = usual(_root(blame.visit).step if blame.visit else None for blame in blames)
        reason.text = f"{'; '.join(filter(None, said))}. {self._extent(blames, reason.step)}"
        reason.share, reason.since = round(share, 3), round(min(starts), 3)
        return reason

    def _cause(self, blames: list[Blame], count: float) -> Reason:
        journeys, place = self._journeys, blames[0].place
        if place is None:
            return of_answers(journeys, blames)
        if place.kind == "service":
            # Over the whole run, so that a few slow requests side by side are not taken for a pattern.
            return AtService(journeys, self._spending, place.name, blames).reason(
                count / len(self._recording.requests)
            )
        if place.kind in ("link", "lookup"):
            return (on_link if place.kind == "link" else on_lookup)(journeys, place.name, blames)
        if place.kind == "generator":
            return unknown("the load generator sent them late")
        if place.kind == "polling":
            text = f"the job for which {place.name} was polled was slow; the record does not show where"
            return Reason(kind="slow_job", text=text, service=place.name)
        return self._backoff(place.name, [blame.visit for blame in blames if blame.visit])

    def _backoff(self, name: str, failed: list[Visit]) -> Reason:
        """The time went between tries, so what matters is why they failed."""
        links, condition, first = self._journeys.links, self._recording.condition, failed[0]
        reason = Reason(kind="retries", text="the time went in the waits between tries", service=name)
        out = (
            links.in_trouble(links.ways(v), (v.start, v.end + 1e-3)) if v.status < 400 else None
            for v in failed
        )
        if link := usual(out):
            reason.link = condition.links[link].group
            reason.text += f", while {reason.link} was out or full"
        elif first.service in condition.services:
            strain = Strain(self._recording, first.service, [(visit.start, visit.end) for visit in failed])
            fault, death = strain.own_fault(), strain.death()
            reason.text += f"; {name} was down, as {death}" if death else f"; {name} was" * bool(fault)
            reason.text += under(fault)[not death :]
            reason.fault = name_of(fault)
        return reason

    def _retries(self, blames: list[Blame]) -> Iterator[str]:
        """On the way to the place, where most of these requests had them."""
        copies, series = (
            self._recording.condition.copies,
            defaultdict[tuple[str, str], list[list[Visit]]](list),
        )
        for blame in blames:
            visit = None if blame.skipped_by else blame.visit
            while visit is not None:
                if visit.tries:
                    caller = copies.get(visit.caller or "", visit.caller) or "the load"
                    series[caller, copies.get(visit.service, visit.service)].append(visit.tries)
                visit = visit.parent
        for (caller, service), own in reversed(series.items()):
            if 2 * len(own) > len(blames):
                pause = median(max(0, tries[1].start - tries[0].end) for tries in own)
                how = "with no pause" if pause < _AT_ONCE else f"first after {seconds(pause)}"
                ending = usual(ending_of(tries[0]) for tries in own)
                if ending == "given up":
                    ending = f"given up after {seconds(median(tries[0].seconds for tries in own))}"
                tries = round(median(map(len, own)))
                yield f"{caller} retried {service} {how}, {tries} tries a request" + f" ({ending})" * bool(
                    ending
                )

    def _extent(self, blames: list[Blame], step: str | None) -> str:
        count, followed, noun = len(self._culprits.positions), self._followed, self._culprits.noun
        whom = f"{len(blames)} of the {count}" if len(blames) < followed else f"all {count:,}"
        if followed < count:
            whom = f"{len(blames)} of {followed} taken from the {count:,}"
        whom = f"{whom} {noun} requests" if count > 1 else f"the one {noun} request"
        first, last = (pick(blame.journey.start for blame in blames) for pick in (min, max))
        when = f"at {first:.1f} s" if last - first < 0.1 else f"from {first:.1f} s to {last:.1f} s"
        where = f", at step {step}" if step else ""
        if 2 * len(timed := [b for b in blames if b.spent and not b.skipped_by]) <= len(blames):
            return f"That was so for {whom}{where}, {when}"
        took, whole = (
            seconds(median(each)) for each in zip(*((b.seconds, b.whole) for b in timed), strict=True)
        )
        if (failure := timed[0].failure) is not None:
            caller = self._recording.condition.copies.get(failure.caller or "", failure.caller) or "the load"
            return f"That took {took} of the {whole} for which {caller} waited, in {whom}{where}, {when}"
        against = "" if timed[0].usual is None else f" (and {seconds(timed[0].usual)} of a quick request)"
        return f"That typically took {took} of {whole}{against}, in {whom}{where}, {when}"


def _root(visit: Visit) -> Visit:
    while visit.parent is not None:
        visit = visit.parent
    return visit
