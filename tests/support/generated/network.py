"""The rig in miniature, on the fake clock: processes, a link, one fault, and a tap that sees the calls."""

import asyncio
import math
from collections import defaultdict

from tests.support.generated.scenario import SLOW_BY, far_service
from tests.support.generated.services import reply, service_named
from tests.support.generated.tap import Tap

_NEARBY = 0.0004  # One way, within a site.
_RESTARTING = 0.35
_FIRST_RESEND, _FIRST_SYN_RESEND, _LOOKUP_RESEND = 0.25, 1, 5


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
        lookup = network.tap.lookup(self._name, name)
        if name == network.far:
            await network.cross(name, _LOOKUP_RESEND)
            await network.cross(name, _LOOKUP_RESEND)
        lookup.finish("found")
        return name

    async def connect(self, name, is_http):
        return await Connection(self._network, self._name, name, is_http).open()


class Connection:
    """With no `caller`, it is the load's."""

    def __init__(self, network, caller, name, is_http=True):
        self._network, self._name, self._is_http = network, name, is_http
        self._caller, self._call = caller, None

    async def _watched(self, work):
        try:
            return await work
        except OSError:
            self._finish("reset")
            raise
        except asyncio.CancelledError:
            self._finish("abandoned")
            raise

    def _finish(self, ending):
        if self._call is not None:
            self._call.finish(ending)
        self._call = None

    async def open(self):
        self._call = self._network.tap.call(self._caller, self._name)
        await self._watched(self._shake_hands())
        self._call.finish("connected")
        return self

    async def _shake_hands(self):
        await self._network.cross(self._name, _FIRST_SYN_RESEND)
        self._peer = self._network.processes[self._name]
        was_listening = self._peer.is_alive
        await asyncio.sleep(self._network.one_way(self._name))
        if not was_listening:
            raise ConnectionRefusedError

    async def ask(self, request):
        if self._call is None or self._call.is_stale():
            self._call = self._network.tap.call(self._caller, self._name)
        self._call.ask(request if self._is_http else None)
        # What was sent still arrives after its sender has given up.
        delivery = asyncio.ensure_future(self._deliver(request))
        delivery.add_done_callback(lambda done: done.cancelled() or done.exception())
        got = await self._watched(asyncio.shield(delivery))
        self._finish(got["status"] if self._is_http else "answered")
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
            got = await self._be_served(request)
            await network.wait_if_paused(name)
        await network.cross(name, _FIRST_RESEND, is_reply=True)
        return got

    async def _be_served(self, request):
        handling = self._peer.spawn(self._peer.service.handle(request))
        await asyncio.wait([handling])
        if handling.cancelled():
            raise ConnectionResetError
        return handling.result()

    def close(self):
        """Its call has ended already."""


class Network:
    def __init__(self, design, zero, has_fault):
        self.design, self.far, self._zero = design, far_service(design), zero
        self._start = design.before if has_fault else math.inf
        self._end = self._start + design.lasts
        self.processes, self.disk = {}, Disk()
        self.logs, self.tap = defaultdict(list), Tap(lambda: asyncio.get_running_loop().time())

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
