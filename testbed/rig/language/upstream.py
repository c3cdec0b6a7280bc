"""The proxy's own way to a model server: past the diversion, and in the server's namespace."""

import asyncio
import json
import os
import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from typing import Any

import h11

from testbed.rig.network.entering import entered
from testbed.rig.proxies.messages import Incoming
from testbed.rig.proxies.sockets import BACKLOG
from testbed.wire.language import UNDIVERTED

Headers = Iterable[tuple[bytes, bytes]]
_FRAMING = (b"content-length", b"transfer-encoding", b"expect", b"accept-encoding")


def framed(first_line: bytes, headers: Headers, length: int | None) -> bytes:
    """A message's head, for a body of that length, or else for chunks."""
    lines = [b"%s: %s" % (name, value) for name, value in headers if name.lower() not in _FRAMING]
    framing = b"Transfer-Encoding: chunked" if length is None else b"Content-Length: %d" % length
    return b"\r\n".join([first_line, *lines, framing, b"", b""])


class Upstream:
    def __init__(self, namespace: str | None, address: str, port: int) -> None:
        self._namespace = None if namespace is None else os.open(namespace, os.O_RDONLY)
        self._address, self._port = address, port

    def _inside(self) -> AbstractContextManager[None]:
        return nullcontext() if self._namespace is None else entered(self._namespace)

    def close(self) -> None:
        if self._namespace is not None:
            os.close(self._namespace)

    def listener(self, port: int) -> socket.socket:
        """At the server's own address, so that whoever cannot reach the server cannot reach this."""
        family = socket.AF_INET6 if ":" in self._address else socket.AF_INET
        with self._inside():
            made = socket.create_server(
                (self._address, port), family=family, backlog=BACKLOG, dualstack_ipv6=self._address == "::"
            )
        return socket.socket(family, proto=socket.IPPROTO_TCP, fileno=made.detach())

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[tuple[Incoming, asyncio.StreamWriter]]:
        host = "127.0.0.1" if self._address in ("::", "0.0.0.0") else self._address
        with self._inside():
            made = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
        try:
            made.setblocking(False)
            if self._namespace is not None:
                made.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, UNDIVERTED)
            await asyncio.get_running_loop().sock_connect(made, (host, self._port))
            reader, writer = await asyncio.open_connection(sock=made)
        except BaseException:
            made.close()
            raise
        try:
            yield Incoming(reader), writer
        finally:
            writer.close()

    async def ask(self, path: str, headers: Headers, question: object = None) -> dict[str, Any] | None:
        """A question of the proxy's own, with a caller's headers. None if the server does not say yes."""
        method, body = (b"GET", b"") if question is None else (b"POST", json.dumps(question).encode())
        async with self.connected() as (replies, writer):
            writer.write(framed(b"%s %s HTTP/1.1" % (method, path.encode()), headers, len(body)) + body)
            replies.expect_reply(method)
            head, content = (await replies.next()).event, b""
            if not isinstance(head, h11.Response) or head.status_code != 200:
                return None
            while isinstance(event := (await replies.next()).event, h11.Data):
                content += event.data
        try:
            answer = json.loads(content)
        except ValueError:
            return {}
        return answer if isinstance(answer, dict) else {}
