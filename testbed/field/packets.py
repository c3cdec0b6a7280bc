"""The two UDP packets between a recorder and its endpoint. A request asks for some replies of some size.

A ping is a small request for one small reply. A train is sent back to back, and the slowest hop spreads it
out. Downward it is one request for many large replies, and upward many large requests for a small reply each.
"""

import hmac
import os
import struct
from typing import NamedTuple

LARGEST = 1200  # Fits any path that carries IPv6 or QUIC.
LONGEST_TRAIN = 255
CLOCK_WRAP = 2**32  # Of microseconds.
IPV4_HEADERS, IPV6_HEADERS = 28, 48  # With UDP's.
NO_TICKET = bytes(4)

_SIGNATURE = 8
_REQUEST, _REPLY = struct.Struct("!IBH4s"), struct.Struct("!IBI2s4s")
SMALL_REQUEST, SMALL_REPLY = _REQUEST.size + _SIGNATURE, _REPLY.size + _SIGNATURE
_PADDING = os.urandom(LARGEST)  # Some links compress.


class Request(NamedTuple):
    number: int
    replies: int
    size: int
    ticket: bytes  # From an earlier reply. It shows that the sender really is at its address.


class Reply(NamedTuple):
    number: int
    place: int  # Among the request's replies.
    clock: int  # When the request arrived.
    life: bytes  # Changes when the endpoint starts again.
    ticket: bytes


def seconds_between(earlier: int, later: int) -> float:
    """Of two readings of a clock that wraps."""
    return ((later - earlier + CLOCK_WRAP // 2) % CLOCK_WRAP - CLOCK_WRAP // 2) / 1e6


def _sign(key: bytes, head: bytes) -> bytes:
    """The two heads differ in length, so that neither can pass for the other."""
    return hmac.digest(key, head, "sha256")[:_SIGNATURE]


def pack(key: bytes, message: Request | Reply, size: int = 0) -> bytes:
    head = (_REQUEST if isinstance(message, Request) else _REPLY).pack(*message)
    return head + _sign(key, head) + _PADDING[: max(0, size - len(head) - _SIGNATURE)]


def _is_signed(key: bytes, packet: bytes, head: int) -> bool:
    return hmac.compare_digest(packet[head : head + _SIGNATURE], _sign(key, packet[:head]))


def read_request(key: bytes, packet: bytes) -> Request | None:
    return Request(*_REQUEST.unpack_from(packet)) if _is_signed(key, packet, _REQUEST.size) else None


def read_reply(key: bytes, packet: bytes) -> Reply | None:
    return Reply(*_REPLY.unpack_from(packet)) if _is_signed(key, packet, _REPLY.size) else None
