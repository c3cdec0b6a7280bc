"""The process that stands before language model servers, and holds their replies to the board's time."""

import asyncio
import math
import socket
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ipaddress import ip_address

import h11

from testbed.rig.language.call import BrokenOff, TimedCall
from testbed.rig.language.catalogue import Admission, Catalogue
from testbed.rig.language.costs import Board, Rates
from testbed.rig.language.gguf import UnreadableModel
from testbed.rig.language.requests import Request, computes
from testbed.rig.language.schedule import Schedule
from testbed.rig.language.upstream import Upstream, framed
from testbed.rig.proxies.messages import Incoming, NotHttp
from testbed.rig.proxies.sockets import BACKLOG, first_of, reset
from testbed.wire.channel import STDIN, Channel
from testbed.wire.language import OpenServer, TimingOrder, TimingReport

_RENAMING = (b"/api/create", b"/api/pull", b"/api/copy", b"/api/delete")
_MOST_PIPELINED = 2**20

Tell = Callable[[TimingReport], None]


class Site:
    """Keeps a board's schedule up with the clock."""

    def __init__(self) -> None:
        self.schedule = Schedule()
        self.servers: list[Server] = []
        self._alarm: asyncio.TimerHandle | None = None

    def advance(self) -> None:
        if self._alarm is not None:
            self._alarm.cancel()
        if math.isfinite(due := self.schedule.advance(asyncio.get_running_loop().time())):
            self._alarm = asyncio.get_running_loop().call_at(due, self.advance)
        for server in self.servers:
            server.report_cores()


class Server:
    def __init__(self, order: OpenServer, site: Site, tell: Tell) -> None:
        self._name, self._site, self._tell = order["server"], site, tell
        self._upstream = Upstream(order["namespace"], order["address"], order["facts"]["port"])
        board = dict(order["board"])
        self._board = Board(Rates(**board.pop("rates")), **board)
        self._catalogue = Catalogue(self._upstream, order["facts"], self._board, order["disk_rate"])
        self._callers: set[asyncio.Task[None]] = set()
        self._calls = {"timed": 0, "untimed": 0}
        self._cores: int | None = None
        self._speed = 1.0
        listener = self._upstream.listener(order["port"])
        self._listening = asyncio.create_task(self._listen(listener))
        site.servers.append(self)

    async def _listen(self, listener: socket.socket) -> None:
        server = await asyncio.start_server(self._serve, sock=listener, backlog=BACKLOG)
        try:
            await asyncio.Future()
        finally:
            server.close()

    def close(self) -> None:
        self._site.advance()
        for task in (self._listening, *self._callers):
            task.cancel()
        for loaded in self._catalogue.loaded.values():
            loaded.jobs.clear()
        self._site.servers.remove(self)
        self._site.advance()
        self._upstream.close()

    def set_speed(self, speed: float) -> None:
        self._site.advance()
        self._speed = speed
        for loaded in self._catalogue.loaded.values():
            loaded.speed = speed
        self._site.advance()

    def report_cores(self) -> None:
        """Work that is not timed needs the server paced, even if timed calls are then late."""
        threads = sum(each.costs.threads for each in self._catalogue.loaded.values() if each.jobs)
        is_timed = (threads or self._calls["timed"]) and not self._calls["untimed"]
        cores = min(threads, self._board.cores) * bool(self._speed) if is_timed else None
        if cores != self._cores:
            self._cores = cores
            self._tell({"report": "busy", "server": self._name, "cores": cores})

    @contextmanager
    def _counted(self, kind: str) -> Iterator[None]:
        self._calls[kind] += 1
        self.report_cores()
        try:
            yield
        finally:
            self._calls[kind] -= 1
            self._site.advance()

    def _untimed(self, why: str) -> None:
        self._tell({"report": "untimed", "server": self._name, "why": why})

    def _serve(self, reader: asyncio.StreamReader, caller: asyncio.StreamWriter) -> None:
        self._callers.add(task := asyncio.create_task(self._converse(Incoming(reader), caller)))
        task.add_done_callback(self._callers.discard)

    async def _converse(self, requests: Incoming, caller: asyncio.StreamWriter) -> None:
        try:
            while await self._exchange(requests, caller):
                pass
        except (BrokenOff, NotHttp):
            pass
        except OSError:
            reset(caller)
        finally:
            caller.close()

    async def _exchange(self, requests: Incoming, caller: asyncio.StreamWriter) -> bool:
        """Whether the connection can take another."""
        requests.expect_request()
        try:
            head, raw = await requests.next()
        except NotHttp:
            await self._tunnel(requests, caller)
            return False
        if not isinstance(head, h11.Request):
            return False
        if head.method == b"POST" and computes(head.target.decode("latin-1")):
            work = self._compute(head, await _content(head, requests, caller), caller)
            ended = await first_of(work, _until_it_leaves(requests))
        else:
            ended = await self._pass_on(head, raw, requests, caller)
        wants_to_close = b"close" in dict(head.headers).get(b"connection", b"").lower()
        return ended and head.http_version == b"1.1" and not wants_to_close

    async def _tunnel(self, requests: Incoming, caller: asyncio.StreamWriter) -> None:
        if requests.ended:
            return
        self._untimed("it is not called in plain HTTP/1")
        with self._counted("untimed"):
            async with self._upstream.connected() as (replies, server):
                await asyncio.gather(requests.pass_all_to(server), replies.pass_all_to(caller))

    async def _pass_on(
        self, head: h11.Request, raw: bytes, requests: Incoming, caller: asyncio.StreamWriter
    ) -> bool:
        async with self._upstream.connected() as (replies, server):
            is_sent = False

            async def send() -> None:
                nonlocal is_sent
                server.write(raw)
                await _copy_message(requests, server)
                is_sent = True
                await _until_it_leaves(requests)

            replies.expect_reply(head.method)
            try:
                return await first_of(send(), _copy_message(replies, caller)) and is_sent
            finally:
                if head.target in _RENAMING:
                    self._catalogue.forget_names()

    async def _compute(self, head: h11.Request, content: bytes, caller: asyncio.StreamWriter) -> bool:
        arrived, request = (
            asyncio.get_running_loop().time(),
            Request.read(head.target.decode("latin-1"), content),
        )
        kind = (
            "timed"  # A call that the server will refuse must not get it paced, under others that are timed.
        )
        try:
            if request.has_media:
                raise UnreadableModel("pictures and sound are not timed")
            with self._counted("timed"):
                if request.body and (admission := await self._catalogue.admit(request, head.headers)):
                    call = TimedCall(request, admission, arrived, self._site.advance)
                    self._begin(call, admission, arrived, caller)
                    await self._time(call, request, head, content, caller)
                    return True
        except UnreadableModel as error:
            self._untimed(f"for {request.model or 'its model'}, {error}")
            kind = "untimed"
        with self._counted(kind):
            async with self._upstream.connected() as (replies, server):
                _send(head, content, replies, server)
                return await _copy_message(replies, caller)

    def _begin(
        self, call: TimedCall, admission: Admission, arrived: float, caller: asyncio.StreamWriter
    ) -> None:
        self._site.advance()
        admission.loaded.speed = self._speed
        admission.loaded.loading += admission.loading
        self._site.schedule.add(admission.loaded, call.job, arrived)
        self._site.advance()
        if ip_address(caller.get_extra_info("peername")[0].removeprefix("::ffff:")).is_loopback:
            self._tell({"report": "local_caller", "server": self._name, "why": ""})

    async def _time(
        self,
        call: TimedCall,
        request: Request,
        head: h11.Request,
        content: bytes,
        caller: asyncio.StreamWriter,
    ) -> None:
        asking = request.with_usage() if self._catalogue.is_ollama else None

        async def take() -> None:
            async with self._upstream.connected() as (replies, server):
                _send(head, asking or content, replies, server)
                await call.take(replies)
            await asyncio.Future()

        try:
            await first_of(
                take(), call.give(caller, chunked=head.http_version == b"1.1", hides_usage=bool(asking))
            )
        finally:
            if generation := call.end():
                self._tell({"report": "generated", "server": self._name, "generation": generation})


async def _content(head: h11.Request, requests: Incoming, caller: asyncio.StreamWriter) -> bytes:
    if dict(head.headers).get(b"expect", b"").lower() == b"100-continue":
        caller.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    content = bytearray()
    while isinstance(event := (await requests.next()).event, h11.Data):
        content += event.data
    return bytes(content)


def _send(head: h11.Request, content: bytes, replies: Incoming, server: asyncio.StreamWriter) -> None:
    first_line = b"POST %s HTTP/%s" % (head.target, head.http_version)
    server.write(framed(first_line, head.headers.raw_items(), len(content)) + content)
    replies.expect_reply(b"POST")


async def _copy_message(source: Incoming, sink: asyncio.StreamWriter) -> bool:
    """Byte for byte. False if only the closing of its connection ended it."""
    while True:
        event, raw = await source.next()
        sink.write(raw)
        await sink.drain()
        if isinstance(event, h11.EndOfMessage | h11.ConnectionClosed):
            return not source.ended


async def _until_it_leaves(requests: Incoming) -> None:
    while not requests.ended and len(requests.unread) < _MOST_PIPELINED:
        await requests.read()


class Servers:
    def __init__(self, tell: Tell) -> None:
        self._tell = tell
        self._sites: dict[str, Site] = defaultdict(Site)
        self._servers: dict[str, Server] = {}

    def obey(self, order: TimingOrder) -> None:
        if order["do"] == "open":
            self._servers[order["server"]] = Server(order, self._sites[order["site"]], self._tell)
        elif order["do"] == "close":
            self._servers.pop(order["server"]).close()
        else:
            self._servers[order["server"]].set_speed(order["speed"])


async def run(channel: Channel[None, TimingOrder, None]) -> None:
    asyncio.get_running_loop().add_reader(STDIN, channel.answer, Servers(channel.tell).obey)
    await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(run(Channel()))
