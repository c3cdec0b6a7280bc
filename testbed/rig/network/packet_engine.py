"""The `packet` engine's process: moves IP packets between TUN devices, through a Shaper each way."""

import math
import os
import select
import time
from copy import copy
from functools import partial

from testbed.history.traffic import DirectionCounters, LinkCounters
from testbed.rig.network.carrier import CarrierState
from testbed.rig.network.pace import Opportunities, Pace, Steps
from testbed.rig.network.radio import Radio
from testbed.rig.network.rejection import rejection_of
from testbed.rig.network.shaper import Shaper
from testbed.wire.channel import STDIN, Channel
from testbed.wire.links import (
    CarrierSettings,
    EngineAnswer,
    EngineOrder,
    EngineSetup,
    LinkSettings,
    RadioSettings,
    ShaperSettings,
    TracePoints,
)

_BATCH = 64
_HEARTBEAT = 0.02


def _pace_of(trace: TracePoints) -> Pace:
    if trace["rates"] is None:
        return Opportunities(trace["times"])
    return Steps(trace["times"], trace["rates"], trace["rtts"])


class Direction:
    """A shaper between the device that it reads and the one that it writes."""

    def __init__(self, shaper: Shaper, source: int, target: int, *, upward: bool) -> None:
        self.shaper, self.source, self.target, self._upward = shaper, source, target, upward
        self.shaping = ShaperSettings()  # As ordered. A data cap may tighten it.
        self.carrier: CarrierState | None = None
        self._answer = partial(os.write, source)
        self.backlog_since = math.inf
        self.unread_max = self.unread_total = 0.0

    def take_in(self, now: float, stall: float) -> None:
        """`stall` is how long the engine was busy or overslept, and so how long these may have waited."""
        shaper, source, count = self.shaper, self.source, 0
        rejecting = shaper.settings.outage == "reject"
        # What an outage loses never reaches the carrier.
        carrier = self.carrier if shaper.settings.outage in (None, "hold") else None
        waited = max(stall, now - self.backlog_since)
        try:
            while count < _BATCH:
                packet = os.read(source, 2048)
                count += 1
                if carrier is None:
                    shaper.offer(packet, now)
                elif reason := carrier.refusal(packet, self._upward, now, self._answer):
                    shaper.refuse(packet, reason)
                else:
                    shaper.offer(packet, now)
                    carrier.settle(now)
                if rejecting and (reply := rejection_of(packet)):
                    os.write(source, reply)
            self.backlog_since = min(self.backlog_since, now)
        except BlockingIOError:
            self.backlog_since = math.inf
        self.unread_max = max(self.unread_max, waited)
        self.unread_total += waited * count

    def give_out(self, now: float) -> None:
        for packet in self.shaper.deliver(now):
            try:  # noqa: SIM105 (suppress is slow for a loop this hot)
                os.write(self.target, packet)
            except OSError:
                pass  # The kernel refuses a packet whose version field was corrupted.

    def counters(self, now: float) -> DirectionCounters:
        shaper = self.shaper
        return {
            "offered_packets": shaper.offered_packets,
            "offered_bytes": shaper.offered_bytes,
            "delivered_packets": shaper.delivered_packets,
            "delivered_bytes": shaper.delivered_bytes,
            "capacity": shaper.capacity(now),
            "dropped": {reason: count for reason, count in shaper.dropped.items() if count},
            "altered": shaper.altered,
        }


class Engine:
    def __init__(self, setup: EngineSetup) -> None:
        self._links = {
            name: (
                Direction(Shaper(f"{setup['seed']}/{name}/up"), near, far, upward=True),
                Direction(Shaper(f"{setup['seed']}/{name}/down"), far, near, upward=False),
            )
            for name, (near, far) in setup["devices"].items()
        }
        self._by_source = {way.source: way for link in self._links.values() for way in link}
        self._holding: set[Direction] = set()  # Of hundreds of copies, few hold a packet at any moment.
        self._radios: dict[str, Radio] = {}
        self._carriers: dict[str, CarrierState] = {}  # Each stays, since what it forgot stays forgotten.
        self._origin = 0.0

    def run(self, channel: Channel[EngineSetup, EngineOrder, EngineAnswer]) -> None:
        poller = select.epoll()
        for descriptor in (STDIN, *self._by_source):
            poller.register(descriptor, select.EPOLLIN)
        holding = self._holding
        polled = time.monotonic()
        while True:
            now = time.monotonic()
            busy = now - polled
            wake = min([now + _HEARTBEAT, *(way.shaper.next_event() for way in holding)])
            if wake > now:
                # epoll's own timeout is in whole milliseconds; select's is finer.
                select.select([poller], [], [], wake - now)
            expected, polled = max(wake, now), time.monotonic()
            stall = busy + max(0, polled - expected)
            for descriptor, _ in poller.poll(0):
                if descriptor == STDIN:
                    channel.answer(partial(self.obey, now=polled))
                else:
                    way = self._by_source[descriptor]
                    way.take_in(polled, stall)
                    holding.add(way)
            now = time.monotonic()
            for way in list(holding):
                way.give_out(now)
                if not way.shaper.packets_inside:
                    holding.remove(way)

    def obey(self, order: EngineOrder, now: float) -> EngineAnswer:
        if order["do"] == "read":
            return {name: self._counters(name, now) for name in order["links"]}
        if order["do"] == "change":
            for settings in order["settings"]:
                self._change(settings, now)
        elif order["do"] == "add_traces":
            for key, trace in order["traces"].items():
                pace = _pace_of(trace)
                pace.restart(self._origin)
                for way in self._by_source.values():
                    way.shaper.traces[key] = copy(pace)  # Each has its own place in the same points.
        else:
            self._origin = order["origin"]
            for way in self._by_source.values():
                for pace in way.shaper.traces.values():
                    pace.restart(self._origin)
        return {}

    def _change(self, settings: LinkSettings, now: float) -> None:
        both = ShaperSettings(*settings["up"]), ShaperSettings(*settings["down"])
        wanted = RadioSettings(*settings["radio"]) if settings["radio"] else None
        carrying = CarrierSettings.received(settings["carrier"] or CarrierSettings())
        for name in settings["links"]:
            if settings["carrier"] and name not in self._carriers:
                self._carriers[name] = CarrierState(partial(self._reshape, name))
            if carrier := self._carriers.get(name):
                carrier.change(carrying, now)
            radio = None
            if wanted is not None:
                radio = self._radios.setdefault(name, Radio(wanted, now))
                radio.settings = wanted
            for way, shaping in zip(self._links[name], both, strict=True):
                way.shaper.radio, way.shaping, way.carrier = radio, shaping, carrier
            self._reshape(name, now)

    def _reshape(self, name: str, now: float) -> None:
        for way in self._links[name]:
            way.shaper.change(way.carrier.capped(way.shaping) if way.carrier else way.shaping, now)

    def _counters(self, name: str, now: float) -> LinkCounters:
        up, down = self._links[name]
        counters: LinkCounters = {
            "up": up.counters(now),
            "down": down.counters(now),
            "late_max": max(up.shaper.late_max, up.unread_max, down.shaper.late_max, down.unread_max),
            "late_total": up.shaper.late_total + up.unread_total + down.shaper.late_total + down.unread_total,
            "overrun": up.shaper.dropped["overrun"] + down.shaper.dropped["overrun"],
        }
        if name in self._radios:
            counters["radio"] = self._radios[name].seconds(now)
        if name in self._carriers:
            counters["carrier"] = self._carriers[name].counters(now)
        up.shaper.late_max = up.unread_max = down.shaper.late_max = down.unread_max = 0
        return counters


if __name__ == "__main__":
    pipe: Channel[EngineSetup, EngineOrder, EngineAnswer] = Channel()
    engine = Engine(pipe.setup())
    pipe.ready()
    engine.run(pipe)
