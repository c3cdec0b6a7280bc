"""What each link was doing at a given time, and which parts of a visit were spent on one."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from testbed.faults.occurrence import Fault
from testbed.scoring.journeys.visits import Visit
from testbed.scoring.recording import Recording
from testbed.scoring.recording.calls.edges import Ended
from testbed.scoring.recording.traffic import BLOCKS
from testbed.scoring.spans import Span, merged
from testbed.scoring.windows import span_of
from testbed.spec.links import Shape
from testbed.spec.topology import paths_from

FULL = 0.8  # Of its capacity.
_SEGMENT, _FIRST_FLIGHT = 1448, 10
_SHORTEST_TIMEOUT = 0.2  # TCP's, beyond a round trip.
_MARGIN = 2  # A transfer may take so many times what the arithmetic gives, and still be the link's doing.
_FAIR_SHARE = 0.05  # A reply that had less of a full link than this was not pressing on it.
_OPENING_TRIPS = 4  # TCP's handshake, TLS's two, and the request.
_CONGESTED, _BLOCKED = 0.02, 0.1  # Of packets.
_OTHER_WAY = {"up": "down", "down": "up"}


class Way(NamedTuple):
    link: str
    direction: str

    @property
    def back(self) -> "Way":
        return Way(self.link, _OTHER_WAY[self.direction])


class Traffic(NamedTuple):
    """One way, in some stretch of time."""

    capacity: float  # Bits a second, on average. Infinite if it is unlimited.
    use: float  # Of that capacity.
    loss: float  # The share of packets that were dropped, for any reason.


class Transit(NamedTuple):
    """Of one visit."""

    crossing: list[tuple[Span, str]]  # When it was on which link.
    served: Span = (-math.inf, math.inf)  # Outside this, its calls only keep pace with its bytes on a link.
    unheard: Span = (0, 0)  # Its request was not acknowledged, and no link shows why.
    risk: float = 0  # The chance that some of its reply was lost, which would look like a slow service,
    risky_link: str = ""  # and where.


class LinkRecord:
    def __init__(self, recording: Recording) -> None:
        self._recording, self._condition = recording, recording.condition
        self._between, self.outages = cache(self._find_ways), cache(self._find_outages)
        self._totals = cache(self._add_up)

    def ways(self, visit: Visit) -> list[Way]:
        """Those that its request took."""
        service = self._condition.services.get(visit.service)
        return self._between(visit.origin, service.site if service else self._condition.way_out(visit.origin))

    def _find_ways(self, here: str, there: str) -> list[Way]:
        ways = []
        for name in paths_from(here, self._condition.links).get(there, ()):
            link = self._condition.links[name]
            ways.append(Way(name, "up" if link.near == here else "down"))
            here = link.far if link.near == here else link.near
        return ways

    def faults(self, link: str, span: Span) -> list[Fault]:
        group = self._condition.links[link].group
        aimed = (fault for fault in self._condition.faults if fault.spec.aims_at("link", link, group))
        return [fault for fault in aimed if fault.start < span[1] and span[0] < span_of(fault)[1]]

    def shape(self, link: str, span: Span) -> Shape:
        shape = self._condition.links[link].shape
        for fault in self.faults(link, span):
            shape = fault.reshaped(shape)
        return shape

    def round_trip(self, visit: Visit) -> float:
        return sum(self.shape(way.link, (visit.start, visit.start + 1e-3)).rtt for way in self.ways(visit))

    def _find_outages(self, link: str) -> list[Span]:
        spans = [span_of(fault) for fault in self.faults(link, (-math.inf, math.inf)) if fault.spec.cut]
        if (samples := self._recording.traffic.get(link)) is not None:
            is_out = ((samples["up_capacity"] == 0) | (samples["down_capacity"] == 0))[:-1]
            spans += zip(samples["t"][:-1][is_out].tolist(), samples["t"][1:][is_out].tolist(), strict=True)
        return merged(spans)

    def outage_in(self, link: str, span: Span) -> Span | None:
        return next(((a, b) for a, b in self.outages(link) if a < span[1] and span[0] < b), None)

    def _add_up(self, way: Way) -> list[np.ndarray]:
        samples = self._recording.traffic[way.link]
        t, rate = np.ascontiguousarray(samples["t"]), samples[f"{way.direction}_capacity"][:-1]
        gains = (np.nan_to_num(rate) * np.diff(t), np.isnan(rate) * np.diff(t))
        counts = (samples[f"{way.direction}_{name}"] for name in ("bits", "packets", "dropped"))
        return [t, *(np.append(0, np.cumsum(gain)) for gain in gains), *map(np.ascontiguousarray, counts)]

    def traffic(self, way: Way, span: Span) -> Traffic:
        if way.link not in self._recording.traffic or span[1] <= span[0]:
            return Traffic(math.inf, 0, 0)
        t, *totals = self._totals(way)
        room, unlimited, bits, packets, dropped = (float(np.ptp(np.interp(span, t, each))) for each in totals)
        loss = min(1, dropped / packets) if packets else 0
        if unlimited or not room:
            return Traffic(math.inf, 0, loss)
        return Traffic(room / (span[1] - span[0]), bits / room, loss)

    def block(self, link: str, span: Span) -> str | None:
        """The rule by which it dropped most of what it did drop."""
        if (samples := self._recording.traffic.get(link)) is None:
            return None
        first, last = np.searchsorted(samples["t"], span).tolist()
        before, after = samples[max(0, first - 1)], samples[min(last, len(samples) - 1)]
        gained = {name: after[name] - before[name] for name in (*BLOCKS, "up_dropped", "down_dropped")}
        return next(
            (why for why in BLOCKS if 2 * gained[why] > gained["up_dropped"] + gained["down_dropped"]), None
        )

    def refuser(self, failed: Visit) -> str | None:
        """The link that failed it, or answered in its service's place."""
        span = failed.start, failed.end + 1e-3
        # A refusal that came back within half a round trip did not come from the other end.
        is_early = failed.end - failed.looked_up < self.round_trip(failed) / 2
        for link, _ in self.ways(failed):
            faults = self.faults(link, span)
            if any(fault.spec.sign_in for fault in faults):
                return link
            is_cut = self.outage_in(link, span) or self.block(link, span) or (is_early and faults)
            if is_cut and failed.status <= Ended.RESET:
                return link
        return None

    def in_trouble(self, ways: list[Way], span: Span) -> str | None:
        """A link among these that was out, or full."""
        out = (way.link for way in ways if self.outage_in(way.link, span))
        full = (w.link for w in ways for each in (w, w.back) if self.traffic(each, span).use >= FULL)
        return next(out, None) or next(full, None)

    def lookup_risk(self, site: str, span: Span) -> tuple[float, str]:
        """The chance that a lookup from there was lost, and where."""
        ways = self._between(site, self._condition.way_out(site))
        losses = (
            (sum(self.traffic(w, _around(span)).loss for w in (way, way.back)), way.link) for way in ways
        )
        return max(losses, default=(0, ""))

    def transit(self, visit: Visit) -> Transit:
        if not (ways := self.ways(visit)) or visit.looked_up >= visit.end:
            return Transit([])
        rtt, start, end = self.round_trip(visit), visit.looked_up, visit.end
        least = start + rtt * (1 + visit.connects)
        # Until the other host has acknowledged it, a request is the network's, however slow the service.
        delivered = min(max(visit.delivered or start, least), visit.replied or end)
        link, explained = self._upload(visit, ways, (start, delivered), rtt)
        heard = min(delivered, start + explained)
        is_on_its_way = visit.replied is None and delivered >= end - 0.05
        crossing = [((start, heard if is_on_its_way else max(start, heard - rtt / 2)), link)]
        back, served_until = [way.back for way in ways], math.inf
        if visit.replied is not None:
            link, seconds = self._download(visit, back, (visit.replied, end), rtt)
            crossing.append(((end - seconds - rtt / 2, end), link))
            served_until = end - seconds - rtt / 2
        elif not visit.was_left:
            crossing.append(((end - rtt / 2, end), link))
        # Where its parts were not timed, a loss either way would go unnoticed.
        unseen = back if visit.delivered is not None else ways + back
        loss, risky = max((self.traffic(way, _around((delivered, end))).loss, way.link) for way in unseen)
        if visit.delivered is None and (troubled := self.in_trouble(ways, (start, end))):
            loss, risky = 1, troubled
        if (
            (visit.was_left or visit.is_unfinished)
            and loss >= _BLOCKED
            and self.block(risky, (delivered, end))
        ):
            crossing.append(((start, end), risky))
        risk = 1 - (1 - loss) ** (2 + visit.received / _SEGMENT)
        served = (start if visit.delivered is None else crossing[0][0][1]), served_until
        return Transit([*self._cut_off(visit, ways), *crossing], served, (heard, delivered), risk, risky)

    def _cut_off(self, visit: Visit, ways: list[Way]) -> Iterator[tuple[Span, str]]:
        """After an outage, TCP may wait as long again before it next tries."""
        for way in ways:
            for began, ended in self.outages(way.link):
                is_through = visit.end < ended and not visit.has_failed and not visit.was_left
                if began < visit.end and visit.looked_up < ended and not is_through:
                    began = max(began, visit.looked_up)
                    yield (began, min(visit.end, 2 * ended - began + 1)), way.link

    def _upload(self, visit: Visit, ways: list[Way], span: Span, rtt: float) -> tuple[str, float]:
        """The link that did most to slow it, and the seconds that the links can account for."""
        if troubled := self.in_trouble(ways, span):
            return troubled, math.inf
        for way in ways:
            shape, is_faulty = self.shape(way.link, span), self.faults(way.link, span)
            is_lossy = any(self.traffic(each, span).loss for each in (way, way.back))
            if is_lossy or is_faulty or shape.trace or shape.radio:
                return way.link, math.inf
        link, seconds = self._transfer(visit.sent, ways, span, rtt)
        jitter = sum(self.shape(way.link, span).jitter for way in ways)
        return link, _MARGIN * seconds + _OPENING_TRIPS * (rtt + 2 * jitter) + 0.05

    def _download(self, visit: Visit, ways: list[Way], span: Span, rtt: float) -> tuple[str, float]:
        """A reply may as well come slowly because it is written slowly."""
        took = span[1] - span[0]
        for way in ways:
            capacity, use, loss = self.traffic(way, span)
            is_pressing = visit.received * 8 / capacity >= _FAIR_SHARE * took or loss >= _CONGESTED
            if use >= FULL and is_pressing:
                return way.link, took
        link, seconds = self._transfer(visit.received, ways, span, rtt)
        return link, took if _MARGIN * seconds >= took else 0

    def _transfer(self, size: int, ways: list[Way], span: Span, rtt: float) -> tuple[str, float]:
        """By the rate, by slow start, and by the throughput of Padhye and others under loss."""
        packets, costs = size / _SEGMENT, []
        starting = rtt * max(0, math.ceil(math.log2(packets / _FIRST_FLIGHT + 1)) - 1)
        for way in ways:
            capacity, _, loss = self.traffic(way, _around(span))
            timeouts = min(1, 3 * math.sqrt(0.75 * loss)) * loss * (1 + 32 * loss**2)
            each = rtt * math.sqrt(4 * loss / 3) + (rtt + _SHORTEST_TIMEOUT) * timeouts
            own = max(size * 8 / capacity, packets * each)
            costs.append((own + self.shape(way.link, span).rtt, own, way.link))
        _, seconds, link = max(costs)
        return link, seconds + starting


def _around(span: Span) -> Span:
    """Counters are sampled, and a rate of loss takes some packets to show."""
    return span[0] - 1, span[1] + 1
