"""Cuts a stream's bytes into events. The first bytes say how, since a Content-Type often does not."""

import codecs
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from testbed.workload.failures import Failure

_LARGEST_EVENT = 2**20
_LINE_END = re.compile(r"\r\n|\r|\n")
_DECODE = json.JSONDecoder().raw_decode
_SSE_FIELDS = (":", "data:", "event:", "id:", "retry:", "message:", "error:")
_CODED = re.compile(r'[0-9a-k]:["\[{]')
_CODED_SO_FAR = re.compile(r"[0-9a-k]:?")
# The lines of the Vercel AI SDK's data stream, up to its version 4.
_CODES = {"0": "token", "3": "error", "d": "finish", "g": "reasoning", "h": "sources", "8": "sources"}
_MEDIA_TYPE = re.compile(r"event-stream|ndjson|jsonl|json-?lines|stream\+json", re.IGNORECASE)
_OPENING = re.compile(rb'\s*(?:(?::.*\s+)*(?:data|event): |[0-9a-k]:["\[{]|\{.*\}\r?\n\s*\{)')


class Event(NamedTuple):
    name: str
    data: str
    value: Any  # The data as JSON, if it is an object, a list of them or a string. Otherwise None.
    raw: str


def is_declared_a_stream(headers: Mapping[str, str]) -> bool:
    return "x-vercel-ai-data-stream" in headers or bool(_MEDIA_TYPE.search(headers.get("content-type", "")))


def opens_like_a_stream(body: bytes | bytearray) -> bool:
    return _OPENING.match(body) is not None


def _value(data: str) -> Any:
    """A bare token such as `5` or `[1]` is text, though it is valid JSON too."""
    try:
        value = json.loads(data) if data.lstrip().startswith(("{", "[", '"')) else None
    except (ValueError, RecursionError):
        return None
    return None if isinstance(value, list) and not (value and isinstance(value[0], dict)) else value


def event_of(message: str) -> Event:
    """For a protocol that has messages of its own."""
    return Event("", message, _value(message), message)


def as_server_sent(message: str) -> bytes:
    """So that a message of another protocol is read as one event."""
    return "".join(f"data: {line}\n" for line in _LINE_END.split(message)).encode() + b"\n"


def _objects(text: str) -> tuple[list[Event], str]:
    """The whole objects at the start of `text`, and what is left."""
    events = []
    while (text := text.lstrip(" \t\n\0")).startswith("{"):
        try:
            value, end = _DECODE(text)
        except ValueError:
            break
        events.append(Event("", text[:end], value, text[:end]))
        text = text[end:]
    return events, text


class Framing:
    def __init__(self) -> None:
        self.is_plain = False  # Bare text, where each read is an event.
        self.is_json = False  # Objects, one after another.
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._on_line: Callable[[str], Iterator[Event]] | None = None
        self._unread = ""
        self._after_return = False
        self._name = ""
        self._data: list[str] = []
        self._lines: list[str] = []  # Of the event that is being read.
        self._size = 0

    @property
    def is_between_events(self) -> bool:
        return not (self._unread or self._lines or self._after_return or self._decoder.getstate()[0])

    def feed(self, data: bytes, is_last: bool = False) -> Iterator[Event]:
        text = self._decoder.decode(data, is_last)
        self._unread += text.removeprefix("\n") if self._after_return else text
        if self._on_line is None and not self.is_plain:
            self._choose(is_last)
        if self.is_plain and self._unread:
            text, self._unread = self._unread, ""
            yield Event("", text, None, text)
        elif self._on_line is not None:
            self._after_return = self._unread.endswith("\r")
            *lines, self._unread = _LINE_END.split(self._unread + "\n\n" * is_last)
            for line in lines:
                yield from self._on_line(line)
            if self.is_json and not self._lines and self._unread.endswith(("}", "\0")):
                events, self._unread = _objects(self._unread)  # With no line end between them.
                yield from events
        if len(self._unread) + self._size > _LARGEST_EVENT:
            raise Failure("an event of the stream is too long for the generator", generator_fault=True)
        if is_last and self._lines:
            raise ValueError("unfinished JSON")

    def _choose(self, is_last: bool) -> None:
        start = self._unread.lstrip()
        if start.startswith(_SSE_FIELDS):
            self._on_line = self._server_sent
        elif start.startswith("{"):
            self._on_line, self.is_json = self._json, True
        elif _CODED.match(start):
            self._on_line = self._coded
        else:
            may_yet = _CODED_SO_FAR.fullmatch(start) or any(field.startswith(start) for field in _SSE_FIELDS)
            self.is_plain = is_last or not may_yet

    def _server_sent(self, line: str) -> Iterator[Event]:
        field, _, value = line.partition(":")
        value = value.removeprefix(" ")
        # Some servers leave out the blank line, and clients that read line by line never notice.
        begins_another = field in ("data", "error") or (field == "event" and self._name)
        if not line or (begins_another and len(self._data) == 1 and _value(self._data[0]) is not None):
            yield from self._dispatch()
        if line and field:
            self._lines.append(line)
            self._size += len(line)
        if field == "event":
            self._name = value.strip()
        elif field == "data":
            self._data.append(value)
        elif field == "error":  # Older llama.cpp.
            self._name, self._data = field, [value]
        if field == "error" or (field == "data" and value.strip() == "[DONE]"):
            yield from self._dispatch()

    def _dispatch(self) -> Iterator[Event]:
        name, data, lines = self._name, "\n".join(self._data), self._lines
        self._name, self._data, self._lines, self._size = "", [], [], 0
        if name or data:
            yield Event(name, data, _value(data), "\n".join(lines))

    def _coded(self, line: str) -> Iterator[Event]:
        if line:
            code, _, data = line.partition(":")
            yield Event(_CODES.get(code, "other"), data, _value(data), line)

    def _json(self, line: str) -> Iterator[Event]:
        if not self._lines and not line.lstrip().startswith("{"):
            if line.strip():
                yield Event("", line, None, line)
            return
        self._lines.append(line)
        self._size += len(line)
        # An indented object closes at the margin. Trying each of its lines would take quadratic time.
        if len(self._lines) == 1 or not line.startswith((" ", "\t")):
            events, rest = _objects("\n".join(self._lines))
            self._lines, self._size = [rest] * bool(rest), len(rest)
            yield from events
