"""A recorder and its endpoint across the rig's own link arithmetic, on a fake clock; and how well it did."""

import math
from heapq import heappop, heappush
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from testbed.controller.trace_files import read_trace
from testbed.field.endpoint import Endpoint
from testbed.rig.network.pace import Opportunities, Steps
from testbed.rig.network.shaper import Shaper
from testbed.wire.links import ShaperSettings

KEY = b"a key for the tests"
ENDPOINT = "127.0.0.1:9"  # Nothing is sent to it.
HEADERS = bytes(28)
SITE = ("127.0.0.1", 4000)


def pace_of(trace):
    return Opportunities(trace.times) if trace.rates is None else Steps(trace.times, trace.rates, trace.rtts)


class FakeLine:
    """`down` and `up` are each a rate or a Trace. `at` schedules anything else."""

    def __init__(self, down, up, rtt, queue=40, seed=0, **settings):
        self.time, self.endpoint, self.carried = 0.0, Endpoint(KEY), 0
        self._events, self._inbox, self.shapers = [], [], {}
        for way, rate in (("down", down), ("up", up)):
            is_trace = not isinstance(rate, int | float)
            self.shapers[way] = Shaper(f"{seed}/{way}", {"trace": pace_of(rate)} if is_trace else {})
            how = {"trace": "trace", "delay_trace": "trace"} if is_trace else {"rate": rate}
            self.shapers[way].change(ShaperSettings(delay=rtt / 2, queue=queue, **how, **settings), 0)

    def at(self, time, happen):
        heappush(self._events, (time, id(happen), happen))
        return self

    def change(self, ways=("down", "up"), **changes):
        for way in ways:
            self.shapers[way].change(self.shapers[way].settings._replace(**changes), self.time)

    def outage(self, start, end, mode="drop", ways=("down", "up")):
        self.at(start, lambda: self.change(ways, outage=mode))
        return self.at(end, lambda: self.change(ways, outage=None))

    def now(self):
        return self.time

    def send(self, packet, address):
        self._offer("up", packet)

    def _offer(self, way, packet):
        self.carried += len(HEADERS + packet)
        self.shapers[way].offer(HEADERS + packet, self.time)

    def receive(self, until):
        down, up = self.shapers.values()
        while not self._inbox:
            due = min(down.next_event(), up.next_event(), self._events[0][0] if self._events else math.inf)
            if due > max(until, self.time):
                self.time = max(self.time, until + 1e-9)
                return None
            self.time = max(self.time, due)
            if self._events and self._events[0][0] <= self.time:
                heappop(self._events)[2]()
            for packet in up.deliver(self.time):
                for reply in (
                    self.endpoint.answer(packet[len(HEADERS) :], SITE, self.time) if self.endpoint else ()
                ):
                    self._offer("down", reply)
            self._inbox += [(packet[len(HEADERS) :], SITE, self.time) for packet in down.deliver(self.time)]
        return self._inbox.pop(0)


def bits(trace, seconds):
    """What a trace can carry in its first seconds."""
    if trace.rates is None:
        return 12000 * sum(time <= seconds for time in trace.times)
    steps = zip([0, *trace.times], trace.times, trace.rates, strict=False)
    return sum(rate * max(0, min(end, seconds) - start) for start, end, rate in steps)


def gaps(trace, seconds, slowest=0, shortest=2):
    """The times in which it carries nothing, or no more than `slowest`."""
    if trace.rates is None:
        found = list(pairwise([0, *trace.times]))
    else:
        found = []
        for start, end, rate in zip([0, *trace.times], trace.times, trace.rates, strict=False):
            if rate <= slowest:
                found.append((found.pop()[0] if found and found[-1][1] == start else start, end))
    return [(start, min(end, seconds)) for start, end in found if min(end, seconds) - start > shortest]


def _outside(gap, others):
    """The seconds of a gap that none of the others covers."""
    moments = [gap[0] + tick / 20 for tick in range(int((gap[1] - gap[0]) * 20))]
    others = [other for other in others if other[0] < gap[1] and gap[0] < other[1]]
    return sum(not any(start <= moment <= end for start, end in others) for moment in moments) / 20


class Errors(NamedTuple):
    down: float  # In mean capacity, as a share.
    up: float
    rtt: float  # The median, over the seconds outside outages.
    outages: int  # The true ones over 2 s, in either direction.
    most_missed: float  # Seconds of one of those in which the recording carries something.
    most_invented: float  # Seconds of one recorded outage in which the link carried 10 kbit/s both ways.


def errors_of(folder, down, up, rtt, seconds):
    """Holds a recording's trace to the traces that it crossed."""
    seen = {way: read_trace(folder / "trace.csv", way) for way in ("down", "up")}
    capacity = [
        bits(seen[way], seconds) / bits(true, seconds) - 1 for way, true in (("down", down), ("up", up))
    ]
    true, found = {*gaps(down, seconds), *gaps(up, seconds)}, gaps(seen["down"], seconds, shortest=0)
    stalls = [gap for trace in (down, up) for gap in gaps(trace, seconds, 10e3, shortest=0.5)]
    seen_pace, true_pace = pace_of(seen["down"]), pace_of(down)
    rtts = [
        seen_pace.delay(time + 0.5, 0) / true_pace.delay(time + 0.5, rtt / 2) - 1
        for time in range(int(seconds))
        if _outside((time, time + 1), [*true, *found]) > 0.9
    ]
    missed = max((_outside(gap, found) for gap in true), default=0)
    invented = max((_outside(gap, stalls) for gap in found), default=0)
    return Errors(*capacity, median(rtts), len(true), missed, invented)
