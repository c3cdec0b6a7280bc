"""Made-up histories in which it is known where each request's time went."""

from collections import defaultdict
from heapq import heappop, heappush
from random import Random

from testbed.history.calls import Call
from testbed.history.requests import Send
from tests.support.histories import REPLIES, ZERO, Run, limits, request, service, traffic, usage

SERVICES = {name: {"image": name} for name in ("app", "index", "rank")} | {
    "llm": {"image": "llm", "site": "cloud"}
}
DURATION, DEADLINE, TICK = 30, 5, 0.001


def arrivals(rate, seed=None):
    """Even, or by chance with a seed."""
    if seed is None:
        return [index / rate for index in range(int(DURATION * rate))]
    dice = Random(seed)
    return sorted(round(dice.uniform(0, DURATION), 4) for _ in range(int(DURATION * rate)))


class Workers:
    """First come, first served. Ask in order of time."""

    def __init__(self, count):
        self._free = [0.0] * count

    def turn(self, t, seconds):
        """When its work begins."""
        began = max(t, heappop(self._free))
        heappush(self._free, began + seconds)
        return began


class System:
    def __init__(self, path, *expect, load=None, **keys):
        keys = {"services": SERVICES, "duration": f"{DURATION}s", "expect": list(expect)} | keys
        self.run = Run(path, load, **keys)
        self.events, self._calls, self._count = [], defaultdict(list), 0

    def call(self, t, service, took, ending=200, caller="app", route="POST /work", **details):
        """Gives the time at which its caller goes on."""
        details = {"delivered": 0, "replied": took if isinstance(ending, int) else None} | details
        start = ZERO + t + TICK
        self._calls[caller, service, route].append(Call(start, start + took, ending, 0, None, **details))
        return t + took + 2 * TICK

    def request(self, at, end, kind="ok", **changes):
        kind, latency = ("timeout", DEADLINE) if end - at >= DEADLINE else (kind, end - at)
        ending = REPLIES[kind].get("status", "abandoned" if kind == "timeout" else "failed")
        replied = latency if isinstance(ending, int) else None
        send = Send("app", 0, latency, ending, 0, TICK / 2, TICK / 2, replied, 100, 100)
        own = {"latency": latency, "lag": 0, "sends": [send]} | changes
        self.events.append(request(kind, self._count, at, **own))
        self._count += 1

    def link(self, up=lambda t: 0.01, loss=0.0, why="loss", capacity=768e3):
        """`up` gives the share of its capacity that is in use."""
        size = 0
        for step in range(2 * DURATION + 12):
            event = traffic(step / 2, packets=100 * step)
            way = event["up"] | {"capacity": capacity, "dropped": {why: 100 * step * loss}}
            self.events.append(event | {"up": way | {"delivered_bytes": size}, "down": way})
            size += up(step / 2) * capacity / 16

    def uses(self, memory=None, **rates):
        """By service, what `busy` and `reread` gain a second."""
        self.events.append(limits(memory) | {"cores": 1})
        for step in range(2 * DURATION + 12):
            idle = {"cpu": 0, "throttled": 0, "busy": 0, "memory": 50e6, "reread": 0}
            own = {name: idle | {k: v * step / 2 for k, v in gains.items()} for name, gains in rates.items()}
            self.events.append(usage(step / 2) | {"by_service": own})

    def saved(self):
        condition, events = self.run.plan.conditions["stressed"], [*self.events]
        for (caller, called, route), calls in self._calls.items():
            edge = {"type": "calls", "t": 99, "caller": caller, "service": called, "port": 80}
            events.append(edge | {"routes": [route], "calls": calls})
        for fault in condition.faults:
            for edge, at in (("start", fault.start), ("end", fault.end or DURATION)):
                events.append({"type": "fault", "id": fault.id, "t": ZERO + at, "event": edge})
        begun = {"type": "timeline", "t": ZERO, "scheduled": {"load": self._count}}
        ended = {"type": "end", "t": 99, "status": "complete"}
        return self.run.save([service("started", -2), service("ready", -1), begun, *events, ended])

    def why(self):
        """The first reason of the first gate."""
        gate = self.saved().score().gates[0]
        assert gate.verdict == "fail", gate
        return gate.why[0]
