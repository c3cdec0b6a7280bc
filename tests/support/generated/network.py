"""The rig in miniature, on the fake clock: processes, a link, one fault, and a tap that sees the calls."""

import asyncio
import math
from collections import defaultdict
from dataclasses import dataclass

from tests.support.generated.scenario import SLOW_BY, far_service
from tests.support.generated.services import reply, service_named

_NEARBY = 0.0004  # One way, within a site.
_RESTARTING = 0.35
_FIRST_RESEND, _FIRST_SYN_RESEND, _LOOKUP_RESEND = 0.25, 1, 5


@dataclass
class Sighting:
    """What a tap beside the app would see."""

    t: float
    service: str
    what: str  # `lookup`, `found`, `connect`, `request`, `reply`, `reset` or `close`.
    connection: int
    message: dict | None = None  # None where it is not HTTP.


class Disk(list):
    def read(self):
        return list(self)


class Process:
    """One life of a service, and the world that it is given."""

    def __init__(self, network, name):
        self._network, self._name, self._tasks = network, name, []
        self.disk, self.is_alive = network.disk, True
        self.service = service_named(name, self, network.design)

    def log(self, **record):
        self._network.logs[self._name].append(record | {"t": self._network.now()})

    def spawn(self, work):
        self._tasks.append(task := asyncio.ensure_future(work))
        return task

    def kill(self):
        self.is_alive = False
        for task in self._tasks:
            task.cancel()

    async def look_up(self, name):
        network = self._network
        if name == network.far:
            number = network.new_connection()
            network.see(name, "lookup", number)
            await network.cross(name, _LOOKUP_RESEND)
            await network.cross(name, _LOOKUP_RESEND)
            network.see(name, "found", number)
        return name

    async def connect(self, name, is_http):
        return await Connection(self._network, name, is_http).open()


class Connection:
    def __init__(self, network, name, is_http=True, is_tapped=True):
        self._network, self._name, self._is_http, self._is_tapped = network, name, is_http, is_tapped
        self._number = network.new_connection()

    def _see(self, what, message=None):
        if self._is_tapped:
            self._network.see(self._name, what, self._number, message if self._is_http else None)

    async def _or_reset(self, work):
        try:
            return await work
        except OSError:
            self._see("reset")
            raise

    async def open(self):
        self._see("connect")
        await self._or_reset(self._shake_hands())
        return self

    async def _shake_hands(self):
        await self._network.cross(self._name, _FIRST_SYN_RESEND)
        self._peer = self._network.processes[self._name]
        was_listening = self._peer.is_alive
        await asyncio.sleep(self._network.one_way(self._name))
        if not was_listening:
            raise ConnectionRefusedError

    async def ask(self, request):
        self._see("request", request)
        # What was sent still arrives after its sender has given up.
        delivery = asyncio.ensure_future(self._deliver(request))
        delivery.add_done_callback(lambda done: done.cancelled() or done.exception())
        got = await self._or_reset(asyncio.shield(delivery))
        self._see("reply", got)
        return got

    async def _deliver(self, request):
        network, name = self._network, self._name
        await network.cross(name, _FIRST_RESEND)
        if network.is_under("503", name) or (network.is_under("429", name) and "/v1" in request["path"]):
            got = reply(
                int(network.design.fault), {"retry-after": "1"} if network.is_under("429", name) else {}
            )
        else:
            await asyncio.sleep(SLOW_BY * network.is_under("slow", name))
            await network.wait_if_paused(name)
            if not self._peer.is_alive:
                raise ConnectionResetError
            handling = self._peer.spawn(self._peer.service.handle(request))
            await asyncio.wait([handling])
            if handling.cancelled():
                raise ConnectionResetError
            got = handling.result()
            await network.wait_if_paused(name)
        await network.cross(name, _FIRST_RESEND, is_reply=True)
        return got

    def close(self):
        self._see("close")


class Network:
    def __init__(self, design, zero, has_fault):
        self.design, self.far, self._zero = design, far_service(design), zero
        self._start = design.before if has_fault else math.inf
        self._end = self._start + design.lasts
        self.processes, self.disk = {}, Disk()
        self.logs, self.sightings, self._connections = defaultdict(list), [], 0

    def now(self):
        """On the scenario's clock."""
        return asyncio.get_running_loop().time() - self._zero

    async def until(self, t):
        await asyncio.sleep(max(0, t - self.now()))

    async def start(self, name):
        self.processes[name] = Process(self, name)
        await self.processes[name].service.start()

    async def play_fault(self):
        if victim := {"kill": self.far, "kill_app": "app"}.get(self.design.fault):
            await self.until(self._start)
            self.processes[victim].kill()
            await self.until(self._end + _RESTARTING)
            await self.start(victim)

    def new_connection(self):
        self._connections += 1
        return self._connections

    def see(self, *facts):
        self.sightings.append(Sighting(self.now(), *facts))

    def is_under(self, fault, name):
        return name == self.far and self.design.fault == fault and self._start <= self.now() < self._end

    def one_way(self, name):
        return _NEARBY + self.design.rtt / 2 * (name == self.far)

    async def cross(self, name, resend_after, is_reply=False):
        if self.is_under("reject", name) and not is_reply:
            await asyncio.sleep(_NEARBY)
            raise ConnectionResetError
        while self.is_under("drop", name) or self.is_under("reject", name):
            await asyncio.sleep(resend_after)
            resend_after *= 2
        await asyncio.sleep(self.one_way(name))

    async def wait_if_paused(self, name):
        if self.is_under("pause", name):
            await self.until(self._end)
