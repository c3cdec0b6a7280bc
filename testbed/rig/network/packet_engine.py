"""The `packet` engine's process: moves IP packets between TUN devices, through a Shaper each way."""

import math
import os
import select
import time
from dataclasses import asdict
from functools import partial
from typing import Any

from testbed.rig.network.pace import Opportunities, Pace, Steps
from testbed.rig.network.radio import Radio, RadioSettings
from testbed.rig.network.rejection import rejection_of
from testbed.rig.network.shaper import Shaper, ShaperSettings
from testbed.wire.channel import STDIN, Channel

_BATCH = 64
_HEARTBEAT = 0.02


def _pace_of(trace: dict[str, Any]) -> Pace:
    if trace["rates"] is None:
        return Opportunities(trace["times"])
    return Steps(trace["times"], trace["rates"], trace["rtts"])


class Wire:
    """A shaper between the device that it reads and the one that it writes."""

    def __init__(self, shaper: Shaper, source: int, target: int) -> None:
        self.shaper, self.source, self.target = shaper, source, target
        self.backlog_since = math.inf
        self.unread_max = self.unread_total = 0.0

    def take_in(self, now: float, stall: float) -> None:
        """`stall` is how long the engine was busy or overslept, and so how long these may have waited."""
        shaper, source, count = self.shaper, self.source, 0
        rejecting = shaper.settings.outage == "reject"
        waited = max(stall, now - self.backlog_since)
        try:
            while count < _BATCH:
                packet = os.read(source, 2048)
                count += 1
                shaper.offer(packet, now)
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

    def report(self, now: float) -> dict[str, Any]:
        shaper = self.shaper
        counters = ("offered_packets", "offered_bytes", "delivered_packets", "delivered_bytes")
        return {name: getattr(shaper, name) for name in counters} | {
            "capacity": shaper.capacity(now),
            "dropped": +shaper.dropped,
            "altered": shaper.altered,
        }


class Engine:
    def __init__(self, setup: dict[str, Any]) -> None:
        self._links: dict[str, dict[str, Wire]] = {}
        self._paces: list[Pace] = []
        for name, (near, far) in setup["devices"].items():
            self._links[name] = {}
            for direction, source, target in (("up", near, far), ("down", far, near)):
                paces = {key: _pace_of(trace) for key, trace in setup["traces"].items()}
                self._paces += paces.values()
                shaper = Shaper(f"{setup['seed']}/{name}/{direction}", paces)
                self._links[name][direction] = Wire(shaper, source, target)
        self._wires = {wire.source: wire for link in self._links.values() for wire in link.values()}
        self._radios: dict[str, Radio] = {}

    def run(self, channel: Channel[Any, Any, Any]) -> None:
        poller = select.epoll()
        for descriptor in (STDIN, *self._wires):
            poller.register(descriptor, select.EPOLLIN)
        wires = list(self._wires.values())
        polled = time.monotonic()
        while True:
            now = time.monotonic()
            busy = now - polled
            wake = min(now + _HEARTBEAT, *(wire.shaper.next_event() for wire in wires))
            if wake > now:
                # epoll's own timeout is in whole milliseconds; select's is finer.
                select.select([poller], [], [], wake - now)
            expected, polled = max(wake, now), time.monotonic()
            stall = busy + max(0, polled - expected)
            for descriptor, _ in poller.poll(0):
                if descriptor == STDIN:
                    channel.answer(partial(self._obey, now=polled))
                else:
                    self._wires[descriptor].take_in(polled, stall)
            now = time.monotonic()
            for wire in wires:
                wire.give_out(now)

    def _obey(self, message: dict[str, Any], now: float) -> dict[str, Any]:
        if "origin" in message:
            for pace in self._paces:
                pace.restart(message["origin"])
            return {}
        name = message["link"]
        wires = self._links[name]
        if "settings" not in message:
            return self._report(name, now)
        radio = None
        if message["radio"] is not None:
            settings = RadioSettings(**message["radio"])
            radio = self._radios.setdefault(name, Radio(settings, now))
            radio.settings = settings
        for direction, wire in wires.items():
            wire.shaper.radio = radio
            wire.shaper.change(ShaperSettings(**message["settings"][direction]), now)
        return {direction: asdict(wire.shaper.settings) for direction, wire in wires.items()}

    def _report(self, name: str, now: float) -> dict[str, Any]:
        wires = self._links[name]
        report: dict[str, Any] = {direction: wire.report(now) for direction, wire in wires.items()}
        report["late_max"] = max(max(wire.shaper.late_max, wire.unread_max) for wire in wires.values())
        report["late_total"] = sum(wire.shaper.late_total + wire.unread_total for wire in wires.values())
        report["overrun"] = sum(wire.shaper.dropped["overrun"] for wire in wires.values())
        if name in self._radios:
            report["radio"] = self._radios[name].seconds(now)
        for wire in wires.values():
            wire.shaper.late_max = wire.unread_max = 0
        return report


if __name__ == "__main__":
    pipe: Channel[Any, Any, Any] = Channel()
    engine = Engine(pipe.setup())
    pipe.ready()
    engine.run(pipe)
