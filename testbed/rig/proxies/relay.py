"""A process that passes connections on: out of a run to an `external` endpoint, or into one for `up`."""

import asyncio
import json
import os
import re
import socket
import sys
from contextlib import suppress
from typing import cast

import h11

from testbed.rig.network.entering import entered
from testbed.rig.proxies.messages import Incoming, NotHttp
from testbed.rig.proxies.sockets import BACKLOG, listening, reset
from testbed.trust import client_context
from testbed.wire.proxies import Readdress, RelayIn, RelayOut

_CONNECTING = 120  # Through an outage, TCP gives up at about this.
_FIRST_TRY = 20
_HOST_HEADER = re.compile(rb"\r\nhost:[^\r\n]*", re.IGNORECASE)


async def _pass_readdressed(requests: Incoming, writer: asyncio.StreamWriter, to: Readdress) -> None:
    """Requests were made for the relay's name, and must be for the endpoint's name and path."""
    with suppress(NotHttp):
        while requests.unread or not requests.ended:
            requests.expect_request()
            event, head = await requests.next()
            if not isinstance(event, h11.Request):
                break
            method, target, rest = _HOST_HEADER.sub(b"", head).split(b" ", 2)
            version, _, headers = rest.partition(b"\r\n")
            writer.write(b"%s %s%s %s\r\n" % (method, to["prefix"].encode(), target, version))
            writer.write(b"Host: %s\r\n%s" % (to["authority"].encode(), headers))
            while not isinstance(event, h11.EndOfMessage):
                event, raw = await requests.next()
                writer.write(raw)
                await writer.drain()
    await requests.pass_all_to(writer)


class Relay:
    def __init__(self, order: RelayIn | RelayOut) -> None:
        self._order = order
        self._tls = client_context() if order.get("tls") else None
        self._readdress = cast(Readdress | None, order.get("readdress"))

    async def connect(self, seconds: float) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        opening = asyncio.open_connection(self._order["host"], self._order["port"], ssl=self._tls)
        return await asyncio.wait_for(opening, seconds)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writers = [writer]
        try:
            far_reader, far_writer = await self.connect(_CONNECTING)
            writers.append(far_writer)
            outward = Incoming(reader)
            await asyncio.gather(
                _pass_readdressed(outward, far_writer, self._readdress)
                if self._readdress
                else outward.pass_all_to(far_writer),
                Incoming(far_reader).pass_all_to(writer),
            )
        except OSError as error:
            if len(writers) == 1:
                print(self.complaint(error), file=sys.stderr)
            for each in writers:
                reset(each)
        finally:
            for each in writers:
                each.close()

    def complaint(self, error: OSError) -> str:
        return f"cannot reach {self._order['host']}:{self._order['port']}: {error or 'timed out'}"


async def listeners_for(order: RelayOut) -> list[socket.socket]:
    """Inside the run, once the endpoint is known to answer."""
    relay = Relay(order)
    try:
        (await relay.connect(_FIRST_TRY))[1].close()
    except OSError as error:
        sys.exit(relay.complaint(error))
    with entered(order["namespace"]):
        return [listening("0.0.0.0", port) for port in order["ports"]]


async def run(order: RelayIn | RelayOut) -> None:
    relay = Relay(order)
    if "listener" in order:
        listeners = [socket.socket(fileno=cast(RelayIn, order)["listener"])]
        asyncio.get_running_loop().add_reader(0, os._exit, 0)  # The rig has gone.
    else:
        listeners = await listeners_for(order)
    servers = [await asyncio.start_server(relay.serve, sock=each, backlog=BACKLOG) for each in listeners]
    await asyncio.gather(*(server.serve_forever() for server in servers))


if __name__ == "__main__":
    asyncio.run(run(json.loads(sys.argv[1])))
