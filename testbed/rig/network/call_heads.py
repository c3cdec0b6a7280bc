"""The little that is read of a call's bytes. Nothing that could be a secret or a user's text comes out."""

import re

from testbed.history.calls import trace_checksum

_REQUEST = re.compile(rb"(GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS|QUERY) (?:https?://[^/ ]*)?(/[^ ?#;\r\n]*)")
_STATUS = re.compile(rb"HTTP/1\.[01] (\d{3})")
_TRACE = re.compile(rb"\r\ntraceparent: *\w\w-(\w{32})-", re.IGNORECASE)
_PLAIN_WORD = re.compile(rb"[a-z_.-]{0,20}|v\d{1,2}")
_MOST_PARTS = 4
_HEADERS_FRAME = 1
HELLO_SIZE = 43  # Up to the end of its random.
HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


def route_of(data: bytes) -> str | None:
    """Such as "GET /items/*", if an HTTP/1 request begins here."""
    if (found := _REQUEST.match(data)) is None:
        return None
    parts = found[2].split(b"/")[: _MOST_PARTS + 1]
    return (found[1] + b" " + b"/".join(p if _PLAIN_WORD.fullmatch(p) else b"*" for p in parts)).decode()


def status_of(data: bytes) -> int | None:
    found = _STATUS.match(data)
    return int(found[1]) if found else None


def trace_of(data: bytes) -> int | None:
    found = _TRACE.search(data.partition(b"\r\n\r\n")[0])
    return trace_checksum(found[1]) if found else None


def hello_of(data: bytes) -> bytes | None:
    """The random in a TLS client's hello, if one begins here. It is sent in the clear, and never saved."""
    is_hello = data.startswith(b"\x16\x03") and data[5:6] == b"\1" and len(data) >= HELLO_SIZE
    return data[11:HELLO_SIZE] if is_hello else None


def opens_http2_stream(data: bytes) -> bool:
    """Its other frames, such as pings and window updates, are no calls."""
    at = len(HTTP2_PREFACE) if data.startswith(HTTP2_PREFACE) else 0
    while at + 9 <= len(data):
        if data[at + 3] == _HEADERS_FRAME:
            return True
        at += 9 + int.from_bytes(data[at : at + 3])
    return False
