"""Finds where HTTP/1 messages and their parts end, so that the proxy can pass on the very same bytes."""

import asyncio
from typing import NamedTuple

import h11

_LONGEST_HEAD = 2**20
_READ = 2**16


class NotHttp(Exception):
    """TLS, HTTP/2, or some other protocol."""


class Part(NamedTuple):
    event: object  # One of h11's.
    raw: bytes  # As it came, with any framing before it.


class Incoming:
    """One direction of a connection."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader = reader
        self._parser = h11.Connection(h11.SERVER)
        self.unread = b""
        self.ended = False

    def expect_request(self) -> None:
        self._begin(h11.Connection(h11.SERVER, _LONGEST_HEAD))

    def expect_reply(self, method: bytes) -> None:
        parser = h11.Connection(h11.CLIENT, _LONGEST_HEAD)
        # Offering an upgrade makes the parser accept a 101, whatever was really offered.
        parser.send(h11.Request(method=method, target="/", headers=[("Host", "-"), ("Upgrade", "any")]))
        parser.send(h11.EndOfMessage())
        self._begin(parser)

    def _begin(self, parser: h11.Connection) -> None:
        self._parser = parser
        if self.unread:
            parser.receive_data(self.unread)
        if self.ended:
            parser.receive_data(b"")

    async def read(self) -> None:
        data = await self._reader.read(_READ)
        self.unread += data
        self.ended = not data
        self._parser.receive_data(data)

    async def next(self) -> Part:
        try:
            while (event := self._parser.next_event()) is h11.NEED_DATA:
                await self.read()
        except h11.RemoteProtocolError as error:
            raise NotHttp from error
        if isinstance(event, h11.Request) and not event.http_version.startswith(b"1."):
            raise NotHttp
        size = len(self.unread) - len(self._parser.trailing_data[0])
        raw, self.unread = self.unread[:size], self.unread[size:]
        return Part(event, raw)

    async def pass_all_to(self, writer: asyncio.StreamWriter) -> None:
        writer.write(self.unread)
        while not self.ended and (data := await self._reader.read(_READ)):
            writer.write(data)
            await writer.drain()
        writer.write_eof() if writer.can_write_eof() else writer.close()  # TLS has no half-close.
