"""The `http` fault's process. What no fault hits is passed on byte for byte, as it comes."""

import asyncio
import os
from collections import Counter
from contextlib import AbstractContextManager, nullcontext

import h11

from testbed.rig.network.deciphered import Witness
from testbed.rig.network.entering import entered
from testbed.rig.proxies.http_faults import ActiveFault, Call
from testbed.rig.proxies.messages import Incoming, NotHttp
from testbed.rig.proxies.sockets import BACKLOG, first_of, listening, reset, tcp_socket
from testbed.rig.tls.gate import Gate
from testbed.wire.channel import STDIN, Channel
from testbed.wire.proxies import AddProxy, BeginFault, HttpEffect, ProxyOrder, Touched

_MOST_PIPELINED = 2**20


class Hangup(Exception):
    """The connection ends here, in good order."""


class Connection:
    """One caller's connection, and the one to the service that goes with it."""

    def __init__(
        self,
        active: dict[int, ActiveFault],
        caller: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        service: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        witness: Witness | None,
    ) -> None:
        self._active, self._witness = active, witness
        self._requests, self._to_caller = Incoming(caller[0]), caller[1]
        self._replies, self._to_service = Incoming(service[0]), service[1]
        self.is_opaque = False

    async def run(self) -> None:
        try:
            while True:
                await self._exchange()
        except NotHttp:
            await asyncio.gather(
                self._requests.pass_all_to(self._to_service), self._replies.pass_all_to(self._to_caller)
            )

    async def _exchange(self) -> None:
        self._requests.expect_request()
        self._replies.expect_reply(b"GET")
        if not (self._requests.unread or self._requests.ended or self._replies.ended):
            await first_of(self._requests.read(), self._replies.read())
        if self._replies.ended or self._replies.unread or not self._requests.unread:
            raise NotHttp  # One side has closed, or the service speaks first: there is only that to pass on.
        try:
            request, head = await self._requests.next()
        except NotHttp:
            self.is_opaque = True
            for fault in self._active.values():
                fault.touched["unreadable_connections"] += 1
            raise
        assert isinstance(request, h11.Request)
        if self._witness:
            self._witness.asked(head)
        call = Call(request.target.decode("latin-1"), self._active)
        hits = call.hits()
        for fault in hits:
            fault.touched["calls"] += bool(fault.delay) or fault.status is not None or fault.body is not None
        await asyncio.sleep(sum(fault.delay or 0 for fault in hits))
        if refusing := [fault for fault in hits if fault.status is not None]:
            await self._refuse(request, refusing[-1])
            return
        self._to_service.write(head)
        self._replies.expect_reply(request.method)
        self._request_ended = False
        replacing = next((fault for fault in reversed(hits) if fault.body is not None), None)
        await first_of(self._pass_request(), self._pass_reply(request, call, replacing))
        if not self._request_ended:
            raise NotHttp  # The service answered early, so where the next request starts is not known.

    async def _refuse(self, request: h11.Request, fault: ActiveFault) -> None:
        headers = {name: value.lower() for name, value in request.headers}
        waits_to_send = headers.get(b"expect") == b"100-continue"
        while not waits_to_send and not isinstance((await self._requests.next()).event, h11.EndOfMessage):
            pass
        if self._witness:
            self._witness.answered(fault.status or 200)
        self._to_caller.write(fault.refusal(request))
        if waits_to_send or request.http_version == b"1.0" or b"close" in headers.get(b"connection", b""):
            raise Hangup

    async def _pass_request(self) -> None:
        while not self._request_ended:
            event, raw = await self._requests.next()
            self._to_service.write(raw)
            self._request_ended = isinstance(event, h11.EndOfMessage)
            await self._to_service.drain()
        # A caller that gives up must be seen to, so that the service stops working for it.
        while not self._requests.ended and len(self._requests.unread) < _MOST_PIPELINED:
            await self._requests.read()
        if self._requests.ended and not self._requests.unread:
            self._to_service.write_eof()
        await asyncio.Future()

    async def _pass_reply(self, request: h11.Request, call: Call, replacing: ActiveFault | None) -> None:
        sent = 0
        while True:
            event, raw = await self._replies.next()
            if isinstance(event, h11.Response) and self._witness:
                self._witness.answered(event.status_code)
            if isinstance(event, h11.Response) and replacing is not None:
                head_only = request.method == b"HEAD"
                headers = event.headers.raw_items()
                self._to_caller.write(replacing.replacement(event.status_code, headers, head_only=head_only))
                raise Hangup
            if isinstance(event, h11.Data):
                raw = await self._break_at_limit(call, raw, sent, len(event.data))
                sent += len(event.data)
            self._to_caller.write(raw)
            if isinstance(event, h11.EndOfMessage):
                return
            if isinstance(event, h11.InformationalResponse) and event.status_code == 101:
                raise NotHttp
            await self._to_caller.drain()

    async def _break_at_limit(self, call: Call, raw: bytes, sent: int, size: int) -> bytes:
        """Cuts or stalls inside this piece of the body, and returns what is still to be written of it."""
        for fault in call.hits():
            limit = fault.stall_after if fault.cut_after is None else fault.cut_after
            if limit is None or sent + size <= limit or fault.lifted.is_set():
                continue
            fault.touched["calls"] += not fault.delay
            allowed = max(0, len(raw) - size + limit - sent) if limit > sent else 0
            self._to_caller.write(raw[:allowed])
            if fault.cut_after is not None:
                raise Hangup
            raw = raw[allowed:]
            await fault.lifted.wait()
        return raw


class Proxy:
    """What stands before one port of one service."""

    def __init__(self, order: AddProxy) -> None:
        self._upstream = order["upstream"]
        self._gate = order["https"] and Gate(order["https"])
        self._namespace = os.open(order["namespace"], os.O_RDONLY) if order["namespace"] else None
        self._active: dict[int, ActiveFault] = {}
        self._connections: set[Connection] = set()
        with self._inside():
            listener = listening(**order["listen"])
        self._server = asyncio.create_task(asyncio.start_server(self._serve, sock=listener, backlog=BACKLOG))

    def _inside(self) -> AbstractContextManager[None]:
        return nullcontext() if self._namespace is None else entered(self._namespace)

    def begin(self, number: int, effect: HttpEffect) -> None:
        fault = self._active[number] = ActiveFault(**effect)
        fault.touched.update("unreadable_connections" for each in self._connections if each.is_opaque)

    def end(self, number: int) -> Touched:
        fault = self._active.pop(number)
        fault.lifted.set()
        return fault.touched

    async def _connect(self, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        with self._inside():
            made = tcp_socket()
        try:
            await asyncio.get_running_loop().sock_connect(made, (self._upstream["host"], port))
        except OSError:
            made.close()
            raise
        return await asyncio.open_connection(sock=made)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writers, connection = [writer], None
        try:
            port, witness = self._upstream["port"], None
            if self._gate:
                port = self._gate.hold(writer)
            service = await self._connect(port)
            writers.append(service[1])
            if self._gate:
                witness = await self._gate.open(writer, port)
            self._connections.add(connection := Connection(self._active, (reader, writer), service, witness))
            await connection.run()
        except Hangup:
            pass
        except OSError:
            for each in writers:
                reset(each)
        finally:
            self._connections.discard(connection)
            for each in writers:
                each.close()


class Proxies:
    """No call is served while an order is obeyed, so a fault begins in all its proxies at once."""

    def __init__(self) -> None:
        self._by_number: dict[int, Proxy] = {}
        self._by_fault: dict[int, BeginFault] = {}

    def obey(self, order: ProxyOrder) -> Touched:
        touched: Counter[str] = Counter()
        if order["do"] == "add":
            self._by_number[order["proxy"]] = Proxy(order)
        elif order["do"] == "begin":
            self._by_fault[order["fault"]] = order
            effect = order["effect"]
            for place, number in enumerate(order["proxies"]):
                self._by_number[number].begin(order["fault"], {**effect, "seed": f"{effect['seed']}/{place}"})
        else:
            begun = self._by_fault.pop(order["fault"])
            for number in begun["proxies"]:
                its = self._by_number[number].end(order["fault"])
                touched.update({"calls": its["calls"]} if number in begun["implied"] else its)
        return touched


async def run(channel: Channel[None, ProxyOrder, Touched]) -> None:
    asyncio.get_running_loop().add_reader(STDIN, channel.answer, Proxies().obey)
    await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(run(Channel()))
