"""What the history says of the calls that a service made."""

import zlib
from typing import Literal, NamedTuple, TypedDict

Ending = Literal[
    "answered",  # In a protocol that cannot be read, so it may have been with an error.
    "connected",  # And nothing was asked.
    "reset",  # Or refused.
    "closed",  # By the service, with no reply.
    "abandoned",  # By the caller, with no reply.
    "unknown",  # It was still waiting when last seen.
]


class Call(NamedTuple):
    """Saved as a list, in this order."""

    start: float
    end: float  # Of its reply; or else the last moment at which it was seen to be waiting.
    ending: int | Ending  # An HTTP status, where one could be read.
    route: int | None  # A place in its event's `routes`.
    trace: int | None  # A checksum of the trace id in its `traceparent`.
    connects: bool = True  # Otherwise it used a connection that was open.
    # The next four count from `start`.
    connected: float | None = None  # With TLS.
    delivered: float | None = None  # When its request was last seen to be on its way, unacknowledged.
    replied: float | None = None  # When the first byte of its reply came.
    unfinished: float | None = None  # For an HTTP/1 reply that never came whole, when its connection ended.
    sent: int = 0  # Bytes, as the next is.
    received: int = 0


def trace_checksum(trace_id: bytes) -> int:
    return zlib.crc32(trace_id.lower())


class CallsEvent(TypedDict):
    """Calls to one port that have finished since the last such event, as their caller saw them."""

    type: Literal["calls"]
    t: float
    caller: str
    service: str
    port: int | None
    routes: list[str]  # Such as "GET /items/*": no query, and no part of a path that could be an id.
    calls: list[Call]


class HandshakesEvent(TypedDict):
    """Connections that were shown the run's certificate, since the last such event."""

    type: Literal["handshakes"]
    t: float
    caller: str
    service: str
    dropped: int  # At once, with nothing asked.
    used: int


class UnwatchedEvent(TypedDict):
    """From `t` on, no calls were recorded."""

    type: Literal["unwatched"]
    t: float
    detail: str
