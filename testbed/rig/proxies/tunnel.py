"""Carries many TCP connections down one pipe, to ports on the loopback of the far end's host.

Both ends run this, and the user's may be on any OS. As a program it is the far end, on stdin and stdout.
"""

import asyncio
import os
import socket
import struct
import sys
import threading
from collections.abc import Coroutine
from contextlib import suppress
from enum import IntEnum, auto
from functools import partial
from itertools import count
from typing import IO, Any

from testbed.rig.proxies.sockets import reset

_HEADER = struct.Struct("!BII")  # The kind, the connection's number, and the length of what follows.
_BLOCK = 2**16
_WINDOW = 64  # Blocks on their way, for each connection. So one that is stuck holds up no other.


class Kind(IntEnum):
    HELLO = auto()
    OPEN = auto()
    DATA = auto()
    TAKEN = auto()
    END = auto()
    RESET = auto()
    OWN_END = auto()  # Never sent: this side's socket has nothing more to say.


class _Connection:
    def __init__(self) -> None:
        self.inbox = asyncio.Queue[tuple[Kind, bytes]]()
        self.window = asyncio.Semaphore(_WINDOW)


class Tunnel:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._connections: dict[int, _Connection] = {}
        self._numbers = count()
        self._tasks: set[asyncio.Task[None]] = set()
        self._listeners: list[socket.socket] = []
        self.settled = threading.Event()  # The other end has greeted this one, or has gone.
        self.has_ended = False

    def run(self) -> None:
        """Until the pipe closes. That resets every connection."""
        try:
            # Windows' usual loop says goodbye before it closes a socket, which would hide a reset.
            with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
                runner.run(self._serve())
        finally:
            self.has_ended = True
            self.settled.set()
            for listener in self._listeners:
                listener.close()

    def forward(self, listener: socket.socket, port: int) -> None:
        """From any thread, once it is `settled`. The listener becomes the tunnel's."""

        async def accept() -> None:
            await asyncio.start_server(partial(self._open, port), sock=listener)

        self._listeners.append(listener)
        self._loop.call_soon_threadsafe(self._spawn, accept())

    async def _serve(self) -> None:
        self._loop, closed = asyncio.get_running_loop(), asyncio.Event()
        threading.Thread(target=self._read, args=[closed], daemon=True).start()  # Windows cannot poll a pipe.
        self._send(Kind.HELLO, 0)
        await closed.wait()

    def _read(self, closed: asyncio.Event) -> None:
        with suppress(OSError, ValueError, struct.error):
            while True:
                kind, number, length = _HEADER.unpack(self._incoming.read(_HEADER.size))
                self._loop.call_soon_threadsafe(self._hear, Kind(kind), number, self._incoming.read(length))
        self._loop.call_soon_threadsafe(closed.set)

    def _send(self, kind: Kind, number: int, data: bytes = b"") -> None:
        with suppress(OSError, ValueError):  # The reader finds the pipe closed too.
            self._outgoing.write(_HEADER.pack(kind, number, len(data)) + data)
            self._outgoing.flush()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def _hear(self, kind: Kind, number: int, data: bytes) -> None:
        if kind is Kind.HELLO:
            self.settled.set()
        elif kind is Kind.OPEN:
            self._connections[number] = _Connection()
            self._spawn(self._connect(number, int(data)))
        elif (connection := self._connections.get(number)) is None:
            return  # It was reset here while this was on its way.
        elif kind is Kind.TAKEN:
            connection.window.release()
        else:
            connection.inbox.put_nowait((kind, data))

    def _open(self, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # asyncio leaves Nagle's delay on where the listener does not name its protocol.
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        number = next(self._numbers)
        self._connections[number] = _Connection()
        self._send(Kind.OPEN, number, b"%d" % port)
        self._spawn(self._carry(number, reader, writer))

    async def _connect(self, number: int, port: int) -> None:
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
        except OSError:
            del self._connections[number]
            self._send(Kind.RESET, number)
        else:
            await self._carry(number, reader, writer)

    async def _carry(self, number: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Each side's end and each reset arrive as what they were, after the bytes that came before."""
        inbox, ends = self._connections[number].inbox, 0
        sending = self._spawn(self._pass_on(number, reader))
        try:
            while ends < 2:
                kind, data = await inbox.get()
                if kind is Kind.RESET:
                    break
                if kind is Kind.DATA:
                    writer.write(data)
                    await writer.drain()
                    self._send(Kind.TAKEN, number)
                    continue
                if kind is Kind.END:
                    writer.write_eof()
                ends += 1
        except OSError:
            pass
        finally:
            sending.cancel()
            del self._connections[number]
            if ends < 2:
                self._send(Kind.RESET, number)
                reset(writer)
            writer.close()

    async def _pass_on(self, number: int, reader: asyncio.StreamReader) -> None:
        connection = self._connections[number]
        try:
            while data := await reader.read(_BLOCK):
                await connection.window.acquire()
                self._send(Kind.DATA, number, data)
        except OSError:
            connection.inbox.put_nowait((Kind.RESET, b""))
        else:
            self._send(Kind.END, number)
            connection.inbox.put_nowait((Kind.OWN_END, b""))


if __name__ == "__main__":
    Tunnel(sys.stdin.buffer, sys.stdout.buffer).run()
    os._exit(0)
