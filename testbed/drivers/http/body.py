"""Keeps the start of a body, decoded. Past the limit, nothing is decoded or kept."""

import zlib
from functools import lru_cache

from testbed.drivers.driver import LARGEST_BODY
from testbed.workload.failures import Failure

_GZIP_OR_ZLIB, _BARE_DEFLATE = 32 + zlib.MAX_WBITS, -zlib.MAX_WBITS
_GZIP_MAGIC = b"\x1f\x8b"
_MOST_CODINGS = 5  # As in curl.


class _Inflater:
    def __init__(self, coding: str) -> None:
        self._coding = coding
        self._member: zlib._Decompress | None = None
        self._held = b""  # Two bytes tell which format follows.

    @property
    def unfinished(self) -> bool:
        return bool(self._held) if self._member is None else not self._member.eof

    def __call__(self, data: bytes, room: int) -> bytes:
        inflated = b""
        data, self._held = self._held + data, b""
        while data and len(inflated) < room:
            if self._member is None or self._member.eof:  # A gzip body may have several members.
                if len(data) < 2 or (self._member is not None and not data.startswith(_GZIP_MAGIC)):
                    self._held = data[:2]  # Too little to tell, or padding after the last member.
                    break
                self._member = zlib.decompressobj(self._format(data))
            try:
                inflated += self._member.decompress(data, room - len(inflated))
            except zlib.error as error:
                raise Failure(f"not valid {self._coding}") from error
            data = self._member.unused_data
        return inflated

    def _format(self, start: bytes) -> int:
        """Some servers leave zlib's header off `deflate`."""
        has_header = start.startswith(_GZIP_MAGIC) or (
            start[0] & 15 == 8 and int.from_bytes(start[:2]) % 31 == 0
        )
        return _BARE_DEFLATE if self._coding == "deflate" and not has_header else _GZIP_OR_ZLIB


@lru_cache(64)
def _codings(headers: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Those that cannot be undone, and those that can, outermost first."""
    codings = [coding.strip() for coding in ",".join(headers).lower().split(",")]
    unknown = tuple(coding for coding in codings if coding in ("br", "zstd"))
    return unknown, tuple(coding for coding in reversed(codings) if coding in ("gzip", "x-gzip", "deflate"))


class Body:
    def __init__(self, *headers: str) -> None:
        """`headers` list the codings, in the order that they were applied."""
        self.content = bytearray()
        self.truncated = False
        self._unknown, known = _codings(headers)
        self._inflaters = list(map(_Inflater, known))

    @property
    def unfinished(self) -> bool:
        return bool(self._inflaters) and not self.truncated and any(i.unfinished for i in self._inflaters)

    def add(self, data: bytes) -> None:
        if self._unknown:
            raise Failure(f"the generator cannot decode {self._unknown[0]}", generator_fault=True)
        if len(self._inflaters) > _MOST_CODINGS:
            raise Failure("compressed too many times")
        if self.truncated:
            return
        for inflate in self._inflaters:
            data = inflate(data, LARGEST_BODY + 1)
            self.truncated |= len(data) > LARGEST_BODY
        self.content += data
        self.truncated |= len(self.content) > LARGEST_BODY

    def take(self) -> bytes:
        """What has come since the last call."""
        if self.truncated:
            raise Failure("a piece of the stream is too large once decoded", generator_fault=True)
        content, self.content = bytes(self.content), bytearray()
        return content
