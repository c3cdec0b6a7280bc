"""One caller's connection to a model server. A call that runs a model is timed, and the rest is passed on."""

import asyncio
from ipaddress import ip_address

import h11

from testbed.rig.language.call import BrokenOff, TimedCall
from testbed.rig.language.gguf import UnreadableModel
from testbed.rig.language.requests import Request, computes
from testbed.rig.language.server import Server
from testbed.rig.language.upstream import framed
from testbed.rig.proxies.messages import Incoming, NotHttp
from testbed.rig.proxies.sockets import first_of, reset

_RENAMING = (b"/api/create", b"/api/pull", b"/api/copy", b"/api/delete")
_MOST_PIPELINED = 2**20


class Connection:
    """Each request gets a new connection to the server, which would close one that waited for the board."""

    def __init__(self, server: Server, reader: asyncio.StreamReader, caller: asyncio.StreamWriter) -> None:
        self._server, self._requests, self._caller = server, Incoming(reader), caller
        self._status = 0  # Of the last reply that was passed on.

    async def run(self) -> None:
        try:
            while await self._exchange():
                pass
        except (BrokenOff, NotHttp):
            pass
        except OSError:
            reset(self._caller)
        except Exception as error:  # Its caller sees a failure that is not the system's.
            self._server.report("broken", repr(error))
        finally:
            self._caller.close()

    async def _exchange(self) -> bool:
        """Whether the connection can take another."""
        self._requests.expect_request()
        try:
            head, raw = await self._requests.next()
        except NotHttp:
            await self._tunnel()
            return False
        if not isinstance(head, h11.Request):
            return False
        if head.method == b"POST" and computes(head.target.decode("latin-1")):
            content = await self._content(head)
            is_whole = await first_of(self._compute(head, content), self._until_it_leaves())
        else:
            is_whole = await self._pass_on(head, raw)
        wants_to_close = b"close" in dict(head.headers).get(b"connection", b"").lower()
        return is_whole and head.http_version == b"1.1" and not wants_to_close

    async def _until_it_leaves(self) -> None:
        while not self._requests.ended and len(self._requests.unread) < _MOST_PIPELINED:
            await self._requests.read()

    async def _content(self, head: h11.Request) -> bytes:
        if dict(head.headers).get(b"expect", b"").lower() == b"100-continue":
            self._caller.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        content = bytearray()
        while isinstance(event := (await self._requests.next()).event, h11.Data):
            content += event.data
        return bytes(content)

    async def _tunnel(self) -> None:
        if self._requests.ended:
            return
        self._server.report("untimed", "it is not called in plain HTTP/1")
        with self._server.counted("untimed"):
            async with self._server.upstream.connected() as (replies, writer):
                await asyncio.gather(self._requests.pass_all_to(writer), replies.pass_all_to(self._caller))

    async def _copy_message(self, source: Incoming, sink: asyncio.StreamWriter) -> bool:
        """Byte for byte. False if only the closing of its connection ended it."""
        while True:
            event, raw = await source.next()
            if isinstance(event, h11.Response):
                self._status = event.status_code
            sink.write(raw)
            await sink.drain()
            if isinstance(event, h11.EndOfMessage | h11.ConnectionClosed):
                return not source.ended

    async def _pass_on(self, head: h11.Request, raw: bytes) -> bool:
        async with self._server.upstream.connected() as (replies, writer):
            is_sent = False

            async def send() -> None:
                nonlocal is_sent
                writer.write(raw)
                await self._copy_message(self._requests, writer)
                is_sent = True
                await self._until_it_leaves()

            replies.expect_reply(head.method)
            try:
                return await first_of(send(), self._copy_message(replies, self._caller)) and is_sent
            finally:
                if head.target in _RENAMING:
                    self._server.catalogue.forget_names()

    async def _compute(self, head: h11.Request, content: bytes) -> bool:
        server, arrived = self._server, asyncio.get_running_loop().time()
        request = Request.read(head.target.decode("latin-1"), content)
        try:
            if request.has_media:
                raise UnreadableModel("pictures and sound are not timed")
            with server.counted("timed"):
                if request.body and (admission := await server.catalogue.admit(request, head.headers)):
                    await self._time(server.begin(request, admission, arrived), request, head, content)
                    return True
        except UnreadableModel as error:
            server.report("untimed", f"for {request.model or 'its model'}, {error}")
            with server.counted("untimed"):
                return await self._relay(head, content)
        # It is likely to be refused, and so must not get the server paced under calls that are timed.
        self._status = 0
        try:
            return await self._relay(head, content)
        finally:
            if 200 <= self._status < 300:
                server.report("untimed", "it would not say which model it runs")

    async def _relay(self, head: h11.Request, content: bytes) -> bool:
        async with self._server.upstream.connected() as (replies, writer):
            _send(head, content, replies, writer)
            return await self._copy_message(replies, self._caller)

    async def _time(self, call: TimedCall, request: Request, head: h11.Request, content: bytes) -> None:
        server, is_ollama = self._server, self._server.catalogue.is_ollama
        changed = request.for_the_host(server.host_cores) if is_ollama else None

        async def take() -> None:
            async with server.upstream.connected() as (replies, writer):
                _send(head, changed or content, replies, writer)
                await call.take(replies)
            await asyncio.Future()

        chunked, hides_usage = head.http_version == b"1.1", is_ollama and request.declines_usage
        try:
            if ip_address(self._caller.get_extra_info("peername")[0].removeprefix("::ffff:")).is_loopback:
                server.report("local_caller")
            giving = call.give(self._caller, chunked=chunked, hides_usage=hides_usage)
            await first_of(take(), giving, server.until_work_is_lost())
        finally:
            server.end(call)


def _send(head: h11.Request, content: bytes, replies: Incoming, writer: asyncio.StreamWriter) -> None:
    first_line = b"POST %s HTTP/%s" % (head.target, head.http_version)
    writer.write(framed(first_line, head.headers.raw_items(), len(content)) + content)
    replies.expect_reply(b"POST")
