"""What the proxy knows of one model server: its models, its share of the board, and the calls under way."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from testbed.rig.language.call import BrokenOff, TimedCall
from testbed.rig.language.catalogue import Admission, Catalogue
from testbed.rig.language.costs import Board, Rates
from testbed.rig.language.requests import Request
from testbed.rig.language.schedule import Schedule
from testbed.rig.language.upstream import Upstream
from testbed.wire.language import OpenServer, ShortfallKind, TimingReport

Tell = Callable[[TimingReport], None]


class Site:
    """Keeps a board's schedule up with the clock."""

    def __init__(self) -> None:
        self.schedule = Schedule()
        self.servers: list[Server] = []
        self._alarm: asyncio.TimerHandle | None = None

    def advance(self) -> None:
        loop = asyncio.get_running_loop()
        if self._alarm is not None:
            self._alarm.cancel()
        if math.isfinite(due := self.schedule.advance(loop.time())):
            self._alarm = loop.call_at(due, self.advance)
        for server in self.servers:
            server.report_cores()


class Server:
    def __init__(self, order: OpenServer, site: Site, tell: Tell) -> None:
        self._name, self._site, self._tell = order["server"], site, tell
        board = dict(order["board"])
        self._board = Board(Rates(**board.pop("rates")), **board)
        self.host_cores = order["host_cores"]
        self.upstream = Upstream(order["namespace"], order["address"], order["facts"]["port"])
        self.catalogue = Catalogue(self.upstream, order["facts"], self._board, order["disk_rate"])
        self._calls: Counter[str] = Counter()
        self._cores: int | None = None
        self._speed = 1.0
        self._lost = asyncio.Event()
        site.servers.append(self)

    def lose_work(self) -> None:
        self._site.advance()
        for loaded in self.catalogue.loaded.values():
            loaded.jobs.clear()
        self._lost.set()
        self._lost = asyncio.Event()
        self._site.advance()

    async def until_work_is_lost(self) -> None:
        await self._lost.wait()
        raise BrokenOff

    def close(self) -> None:
        self.lose_work()
        self._site.servers.remove(self)
        self.upstream.close()

    def set_speed(self, speed: float) -> None:
        self._site.advance()
        self._speed = speed
        for loaded in self.catalogue.loaded.values():
            loaded.speed = speed
        self._site.advance()

    def begin(self, request: Request, admission: Admission, arrived: float) -> TimedCall:
        call, loaded = TimedCall(request, admission, arrived, self._site.advance), admission.loaded
        self._site.advance()
        loaded.speed, loaded.loading = self._speed, max(loaded.loading, admission.loading)
        self._site.schedule.add(loaded, call.job, arrived)
        self._site.advance()
        return call

    def end(self, call: TimedCall) -> None:
        if generation := call.end():
            self._tell({"report": "generated", "server": self._name, "generation": generation})

    @contextmanager
    def counted(self, kind: Literal["timed", "untimed"]) -> Iterator[None]:
        self._calls[kind] += 1
        self.report_cores()
        try:
            yield
        finally:
            self._calls[kind] -= 1
            self._site.advance()

    def report_cores(self) -> None:
        """Work that is not timed needs the server paced, even if timed calls are then late."""
        threads = sum(each.costs.threads for each in self.catalogue.loaded.values() if each.jobs)
        is_timed = (threads or self._calls["timed"]) and not self._calls["untimed"]
        cores = min(threads, self._board.cores) * bool(self._speed) if is_timed else None
        if cores != self._cores:
            self._cores = cores
            self._tell({"report": "busy", "server": self._name, "cores": cores})

    def report(self, kind: ShortfallKind, why: str = "") -> None:
        self._tell({"report": kind, "server": self._name, "why": why})
