"""Bytes in, a reply out, in bounded memory. No I/O."""

import re
from collections.abc import Callable
from time import monotonic

import httptools

from testbed.drivers.driver import LARGEST_BODY, Reply
from testbed.drivers.http.body import Body
from testbed.drivers.http.head import tidied
from testbed.workload.failures import Failure
from testbed.workload.streams.framing import is_declared_a_stream, opens_like_a_stream
from testbed.workload.streams.stream import Reading, Stream

LONGEST_HEADERS = 128 * 2**10
_READS_TO_TELL = 8
_MOST_COOKIES = 180  # As in browsers.
_CHARSET = re.compile(r'charset="?([\w-]+)', re.IGNORECASE)


class ReplyParser:
    """Reads one reply. httptools calls the `on_` methods."""

    def __init__(
        self,
        method: str,
        reading: Reading | None = None,
        on_stream: Callable[[Stream], None] = lambda _: None,
    ) -> None:
        """With a `reading`, a 2xx reply that proves to be a stream is read as it comes."""
        self.stream: Stream | None = None
        self._reading, self._on_stream = reading, on_stream
        self._reads: list[tuple[int, float]] = []  # The body's length after each of the first, and its time.
        self.begun = False
        self.complete = False
        self.reusable = False
        self.cookies: list[str] | None = None
        self._method = method
        self._parser = self._new_parser()
        self._head = b""  # All that has come, until the final reply's headers have.
        self._is_untidy = False
        self._status = 0
        self._headers: dict[str, str] = {}
        self._body = Body()
        self._pieces: list[bytes] = []
        self._bytes_without_body = 0

    def feed(self, data: bytes) -> None:
        """Empty `data` is the end of the connection."""
        if not data:
            self._end()
            return
        self.begun = True
        if not self._status:
            self._head += data
        try:
            self._parse(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade, ValueError) as error:
            self.reusable = False
            if "LF after chunk size" in str(error):  # Browsers accept it, and this parser cannot.
                raise Failure("the generator cannot read chunk sizes with no CR", True) from error
            if not self.complete:
                raise Failure("not a valid HTTP reply") from error
        self._bytes_without_body = 0 if self._pieces else self._bytes_without_body + len(data)
        if self._bytes_without_body > LONGEST_HEADERS:
            raise Failure("headers too long")
        if self._pieces:
            self._body.add(b"".join(self._pieces))
            self._pieces.clear()
            if self.stream is not None:
                self.stream.feed(self._body.take(), monotonic())
            elif self._reading is not None and len(self._reads) < _READS_TO_TELL and not self._body.truncated:
                self._see_if_stream(self._reading)

    def _open_stream(self, reading: Reading) -> Stream:
        self.stream = Stream(reading)
        self._on_stream(self.stream)
        return self.stream

    def _see_if_stream(self, reading: Reading) -> None:
        """Many apps stream events as text/plain or application/json."""
        self._reads.append((len(self._body.content), monotonic()))
        if opens_like_a_stream(self._body.content):
            stream, content, start = self._open_stream(reading), self._body.take(), 0
            for end, at in self._reads:
                stream.feed(content[start:end], at)
                start = end

    def _new_parser(self) -> httptools.HttpResponseParser:
        parser = httptools.HttpResponseParser(self)
        parser.set_dangerous_leniencies(
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        return parser

    def _parse(self, data: bytes) -> None:
        """Headers that the parser refuses are tidied once they have all come, and tried again."""
        try:
            if not self._is_untidy:
                self._parser.feed_data(data)
        except httptools.HttpParserError:
            if self._status:
                raise
            self._is_untidy = True
        if self._is_untidy and (message := tidied(self._head)) is not None:
            self._is_untidy = False
            self._parser = self._new_parser()
            self._parser.feed_data(message)

    def reply(self) -> Reply:
        if self.complete:
            del self._parser  # It points back here, and the cycle would hold the body until a collection.
        if self.stream is not None:
            text, said = self.stream.close(), self.stream.record()
            return Reply(
                self._status, self._headers, text, self.stream.truncated, said.get("events"), said.get("raw")
            )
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
        is_whole = self.stream is not None and self.stream.whole_at is not None
        if not is_whole and (not self._status or chunked or "content-length" in self._headers):
            raise Failure("cut short" if self.begun else "closed without a reply")
        self.complete, self.reusable = True, False

    def on_message_begin(self) -> None:
        if self.complete:
            self.reusable = False  # What follows would be taken for the next request's reply.
        else:
            self._headers, self.cookies = {}, None

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._status:
            key, text = name.decode("latin-1").lower(), value.decode("utf-8", "replace").strip()
            self._headers[key] = f"{self._headers[key]}, {text}" if key in self._headers else text
            if key == "set-cookie":
                self.cookies = [*(self.cookies or ())[-_MOST_COOKIES:], text]

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status >= 200 and not self.complete:
            self._status = status
            self._reading = reading = self._reading if status < 300 and self._method != "HEAD" else None
            if reading and (reading.is_certain or (status != 204 and is_declared_a_stream(self._headers))):
                self._open_stream(reading)
            self._head = b""
            self._body = Body(
                self._headers.get("content-encoding", ""), self._headers.get("transfer-encoding", "")
            )
            self.reusable = self._parser.should_keep_alive()
            self.complete = self._method == "HEAD"

    def on_body(self, data: bytes) -> None:
        if self.complete:
            self.reusable = False
        else:
            self._pieces.append(data)

    def on_message_complete(self) -> None:
        self.complete = self._status != 0
