"""Where the HTTP proxy takes TLS off, on a service's port 443."""

import asyncio
import math
import os
import socket
import ssl
import time
from typing import cast

from testbed.rig.network.call_heads import HELLO_SIZE, hello_of
from testbed.rig.network.deciphered import Witness
from testbed.rig.network.entering import entered
from testbed.rig.network.listeners import listening_addresses
from testbed.wire.proxies import Https

_HANDSHAKE = 180  # It must outlast an outage, as TCP does.
_OWN_TLS = 443
_USUAL_PORTS = [80, 8000, 8080]
_LOOK_AGAIN = 1.0


class Gate:
    def __init__(self, order: Https) -> None:
        self._ports, self._witness = order["ports"], order["witness"]
        self._service = os.open(order["service"], os.O_RDONLY) if order["service"] else None
        self._port, self._looked = self._ports[0], -math.inf
        self._context = context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        context.num_tickets = 0  # In the record of calls, one would pass for the first request's reply.
        with open(os.memfd_create("identity"), "w") as file:  # `ssl` reads a key only from a file.
            file.write(order["identity"])
            file.flush()
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")

    def hold(self, caller: asyncio.StreamWriter) -> int:
        """Call it before anything is awaited, so that the hello stays unread. Gives the service's port."""
        cast(asyncio.Transport, caller.transport).pause_reading()
        if self._service is not None and time.monotonic() > self._looked + _LOOK_AGAIN:
            with entered(self._service):
                listening = sorted(port for address, port in listening_addresses() if not address.is_loopback)
            if listening:
                self._port = next(p for p in (*self._ports, *_USUAL_PORTS, *listening) if p in listening)
                self._looked = time.monotonic()
        return self._port

    async def open(self, caller: asyncio.StreamWriter, port: int) -> Witness | None:
        """Shakes hands, unless the service does that itself or the caller speaks no TLS."""
        async with asyncio.timeout(_HANDSHAKE):
            hello = None if port == _OWN_TLS else hello_of(await _peek(caller))
        if hello is None:
            cast(asyncio.Transport, caller.transport).resume_reading()
            return None
        witness = Witness(self._witness, hello)
        await caller.start_tls(self._context, ssl_handshake_timeout=_HANDSHAKE)
        return witness


async def _peek(caller: asyncio.StreamWriter) -> bytes:
    with caller.get_extra_info("socket").dup() as same:
        start = await _peek_at(same, 1)
        return await _peek_at(same, HELLO_SIZE) if start == b"\x16" else start  # A hello may come in pieces.


async def _peek_at(connection: socket.socket, size: int) -> bytes:
    """Less only at its end."""
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)
    loop.add_reader(connection, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(connection)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 1)
    return connection.recv(size, socket.MSG_PEEK)
