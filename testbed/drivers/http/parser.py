"""Bytes in, a reply out, in bounded memory. No I/O."""

import re
import zlib

import httptools

from testbed.drivers.driver import LARGEST_BODY, Reply
from testbed.workload.failures import Failure
from testbed.workload.protocols.stream import Stream

LONGEST_HEADERS = 128 * 2**10
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_CHARSET = re.compile(r'charset="?([\w-]+)', re.IGNORECASE)


class _Body:
    """Keeps the start of a body, decoded. Past the limit, nothing is decoded or kept."""

    def __init__(self, encoding: str) -> None:
        self.content = bytearray()
        self._encoding = encoding.lower()
        self._inflater: zlib._Decompress | None = None

    @property
    def truncated(self) -> bool:
        return len(self.content) > LARGEST_BODY

    @property
    def unfinished(self) -> bool:
        return self._inflater is not None and not self._inflater.eof and not self.truncated

    def add(self, data: bytes) -> None:
        if self._encoding in ("gzip", "x-gzip", "deflate"):
            self._inflate(data)
        elif self._encoding in ("br", "zstd"):
            raise Failure(f"the generator cannot decode {self._encoding}", generator_fault=True)
        elif not self.truncated:
            self.content += data

    def take(self) -> bytes:
        """What has come since the last call."""
        if self.truncated:
            raise Failure("a piece of the stream is too large once decoded", generator_fault=True)
        content, self.content = bytes(self.content), bytearray()
        return content

    def _inflate(self, data: bytes) -> None:
        while data and not self.truncated:
            if self._inflater is None or self._inflater.eof:  # A gzip body may have several members.
                self._inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                self.content += self._inflater.decompress(data, LARGEST_BODY + 1 - len(self.content))
            except zlib.error as error:
                raise Failure(f"not valid {self._encoding}") from error
            data = self._inflater.unused_data


class ReplyParser:
    """Reads one reply. httptools calls the `on_` methods."""

    def __init__(self, method: str, stream: Stream | None = None) -> None:
        """The body of a 2xx reply goes to `stream` as it comes, if there is one."""
        self._stream = stream
        self.begun = False
        self.complete = False
        self.reusable = False
        self._method = method
        self._parser = httptools.HttpResponseParser(self)
        self._status = 0
        self._headers: dict[str, str] = {}
        self._body = _Body("")
        self._pieces: list[bytes] = []
        self._bytes_without_body = 0

    def feed(self, data: bytes) -> None:
        """Empty `data` is the end of the connection."""
        if not data:
            self._end()
            return
        self.begun = True
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.reusable = False
            if not self.complete:
                raise Failure("not a valid HTTP reply") from error
        self._bytes_without_body = 0 if self._pieces else self._bytes_without_body + len(data)
        if self._bytes_without_body > LONGEST_HEADERS:
            raise Failure("headers too long")
        if self._pieces:
            self._body.add(b"".join(self._pieces))
            self._pieces.clear()
            if self._stream is not None:
                self._stream.feed(self._body.take())

    def reply(self) -> Reply:
        if self.complete:
            del self._parser  # It points back here, and the cycle would hold the body until a collection.
        if self._stream is not None:
            return Reply(self._status, self._headers, self._stream.text(), self._stream.truncated)
        if self._body.unfinished:
            raise Failure("cut short")
        content = self._body.content[:LARGEST_BODY]
        charset = _CHARSET.search(self._headers.get("content-type", ""))
        try:
            text = content.decode(charset[1] if charset else "utf-8", "replace")
        except (LookupError, UnicodeError):
            text = content.decode("utf-8", "replace")
        return Reply(self._status, self._headers, text.removeprefix("\ufeff"), self._body.truncated)

    def _end(self) -> None:
        chunked = "chunked" in self._headers.get("transfer-encoding", "").lower()
        if not self._status or chunked or "content-length" in self._headers:
            raise Failure("cut short" if self.begun else "closed without a reply")
        self.complete, self.reusable = True, False

    def on_message_begin(self) -> None:
        if self.complete:
            self.reusable = False  # What follows would be taken for the next request's reply.
        else:
            self._headers = {}

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._status:
            key, text = name.decode("latin-1").lower(), value.decode("utf-8", "replace").strip()
            self._headers[key] = f"{self._headers[key]}, {text}" if key in self._headers else text

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status >= 200 and not self.complete:
            self._status = status
            self._stream = self._stream if status < 300 else None
            self._body = _Body(self._headers.get("content-encoding", ""))
            self.reusable = self._parser.should_keep_alive()
            self.complete = self._method == "HEAD"

    def on_body(self, data: bytes) -> None:
        if self.complete:
            self.reusable = False
        else:
            self._pieces.append(data)

    def on_message_complete(self) -> None:
        self.complete = self._status != 0
