"""From a recording's log to the link that it saw. Stretches are joined, without the time between."""

import math
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from testbed.field.journal import Capacity, Entry, Silence, Way
from testbed.field.probe import SILENT_PINGS

Numbers = NDArray[np.float64]
WAYS: tuple[Way, Way] = ("down", "up")
_NEARBY = 8  # Pings.
_BRIEF, _OUTSTANDING = 0.1, 1.25
_A_TRICKLE = 0.6  # Seconds. A lone packet between two silences does not part them.


class Outage(NamedTuple):
    start: float
    end: float


class Samples(NamedTuple):
    times: Numbers  # In order.
    values: Numbers


@dataclass(frozen=True)
class Survey:
    seconds: float
    stretches: int
    spent: int
    dates: tuple[str, str]
    shortest_seen: float  # Of outages.
    outages: list[Outage]
    endpoint_down: float  # Seconds of silence that are no outage, as the endpoint started again in them.
    pings: int  # Outside outages.
    round_trips: Samples  # Of those that came back.
    capacities: dict[Way, Samples]

    @property
    def loss(self) -> float:
        """In each direction, taking both to lose alike."""
        return 1 - math.sqrt(len(self.round_trips.times) / self.pings)


@dataclass
class _Stretch:
    last: Entry
    pings: "array[float]" = field(default_factory=lambda: array("d"))  # Two numbers each.
    capacities: list[Capacity] = field(default_factory=list)
    silences: list[Silence] = field(default_factory=list)

    def add(self, entry: Entry) -> None:
        self.last = entry
        for sent, took in entry.round_trips:
            self.pings.extend((sent, math.nan if took is None else took))
        self.capacities += entry.capacities
        self.silences += entry.silences

    def all_silences(self) -> Iterator[Silence]:
        yield from self.silences
        heard, end = self.last.heard or 0, self.last.t
        if end - heard > SILENT_PINGS * self.last.every:
            yield Silence(heard, math.inf, math.inf, False)


def _samples(pairs: Numbers) -> Samples:
    pairs = pairs.reshape(-1, 2)
    pairs = pairs[np.argsort(pairs[:, 0], kind="stable")]
    return Samples(pairs[:, 0], pairs[:, 1])


def _rates(capacities: list[Capacity]) -> Samples:
    """A brief train may have crossed in one burst, so it may not stand far above all its neighbours."""
    rates = [one.bits / one.seconds for one in capacities]
    pairs = []
    for place, one in enumerate(capacities):
        neighbours = rates[max(0, place - 1) : place] + rates[place + 1 : place + 2]
        is_capped = one.seconds < _BRIEF and neighbours
        pairs.append(
            (one.at, min(rates[place], _OUTSTANDING * max(neighbours)) if is_capped else rates[place])
        )
    return _samples(np.array(pairs, float))


def _outage(silence: Silence, answered: Samples, every: float) -> Outage:
    """The link fell silent some time before the last reply got home, and woke before the next did."""
    before, after = np.searchsorted(answered.times, [silence.began, silence.ended])
    rtts = answered.values
    rtt_before = float(min(rtts[max(0, before - _NEARBY) : before], default=0))
    rtt_after = float(min(rtts[max(before, after - 2) : after + _NEARBY], default=rtt_before))
    start = silence.began - rtt_before / 2 + every / 2 if silence.began else 0
    if silence.sent < start:  # Its reply was held on the way back.
        return Outage(start, silence.ended - rtt_after / 2)
    was_held = silence.ended - silence.sent > rtt_after + every / 2
    return Outage(start, silence.ended - rtt_after - (0 if was_held else every / 2))


def survey(entries: Iterable[Entry]) -> Survey | None:
    """None where the endpoint never answered."""
    offset = endpoint_down = rarest = 0.0
    pings: list[Numbers] = []
    outages: list[Outage] = []
    capacities: list[Capacity] = []
    dates, spent = [], 0
    for _, lines in groupby(entries, lambda entry: entry.stretch):
        stretch = _Stretch(first := next(lines))
        stretch.add(first)
        for entry in lines:  # noqa: B031
            stretch.add(entry)
        last, spent = stretch.last, stretch.last.spent
        if not last.has_answered or not last.t:
            continue
        times, rtts = _samples(np.array(stretch.pings))
        answered = Samples(times[~np.isnan(rtts)], rtts[~np.isnan(rtts)])
        is_usual = np.ones(len(times), bool)
        for silence in stretch.all_silences():
            start, end = _outage(silence, answered, last.every)
            start, end = max(start, 0), min(end, last.t)
            # From the pings that were on their way as it began, to those that queued as it ended.
            spoilt = slice(*np.searchsorted(times, [start - _longest(answered, start), end + last.every]))
            is_usual[spoilt] = False
            if silence.endpoint_restarted:
                endpoint_down += max(0, end - start)
            elif end - start >= 2 * last.every:  # Else it was the wait for a stretch's first reply.
                outages.append(Outage(offset + start, offset + end))
        pings.append(np.column_stack([offset + times, rtts])[is_usual])
        capacities += [one._replace(at=offset + min(one.at, last.t)) for one in stretch.capacities]
        offset, rarest = offset + last.t, max(rarest, last.every)
        dates += [first.date, last.date]
    if not pings:
        return None
    every_ping = np.concatenate(pings)
    return Survey(
        seconds=offset,
        stretches=len(pings),
        spent=spent,
        dates=(dates[0], dates[-1]),
        shortest_seen=SILENT_PINGS * rarest,
        outages=_joined(outages),
        endpoint_down=endpoint_down,
        pings=len(every_ping),
        round_trips=_samples(every_ping[~np.isnan(every_ping[:, 1])]),
        capacities={way: _rates([one for one in capacities if one.way == way]) for way in WAYS},
    )


def _longest(answered: Samples, before: float) -> float:
    """About a round trip, as it was then."""
    place = int(np.searchsorted(answered.times, before))
    return 1.5 * float(min(answered.values[max(0, place - _NEARBY) : place], default=0))


def _joined(outages: list[Outage]) -> list[Outage]:
    joined: list[Outage] = []
    for start, end in sorted(outages):
        if joined and start <= joined[-1].end + _A_TRICKLE:
            start, end = joined[-1].start, max(end, joined.pop().end)
        joined.append(Outage(start, end))
    return joined
