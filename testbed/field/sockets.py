"""Addresses as they are typed, and a UDP socket that knows when each packet came."""

import select
import socket
import struct
import sys
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from testbed.errors import InputError

Address = tuple[Any, ...]

_SO_TIMESTAMP = 29
_TIMEVAL = struct.Struct("ll")
_ROOM = 2**20  # For a whole train.
_LONGEST_WAIT = 0.5  # On Windows, Ctrl-C does not end a `select`.


def split_address(text: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(f"//{text}")
        if parts.hostname and parts.port and parts.netloc == text and "@" not in text:
            return parts.hostname, parts.port
    raise InputError(f"{text[:80]!r} is not HOST:PORT, such as probe.example.org:8700 or [::1]:8700")


def look_up(host: str, port: int) -> str:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot find {host}: {getattr(error, 'strerror', None) or error}") from error
    return str(min(found, key=lambda one: one[0] != socket.AF_INET)[4][0])


class Datagrams:
    """Never connected, so that it outlives a change of the site's own address."""

    def __init__(self, host: str) -> None:
        self.socket = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.setblocking(False)
        for option in (socket.SO_RCVBUF, socket.SO_SNDBUF):
            self.socket.setsockopt(socket.SOL_SOCKET, option, _ROOM)
        if sys.platform == "linux":
            self.socket.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)

    def now(self) -> float:
        return time.perf_counter()  # Windows' `monotonic` moves in steps of 16 ms.

    def send(self, packet: bytes, address: Address) -> None:
        with suppress(OSError):  # With no route, or no room, the packet is lost like any other.
            self.socket.sendto(packet, address)

    def receive(self, until: float) -> tuple[bytes, Address, float] | None:
        """A packet, its sender and when it came. It may give None before `until`."""
        select.select([self.socket], [], [], min(max(0, until - self.now()), _LONGEST_WAIT))
        with suppress(OSError):  # Nothing came; or, on Windows, an earlier packet was refused.
            if sys.platform == "linux":
                # A busy host reads a train late and all at once. The kernel saw each packet come.
                packet, stamps, _, address = self.socket.recvmsg(2048, 64)
                seconds, microseconds = _TIMEVAL.unpack(stamps[0][2])
                age = time.time() - seconds - microseconds / 1e6
                return packet, address, self.now() - (age if 0 < age < 5 else 0)  # The date may be reset.
            packet, address = self.socket.recvfrom(2048)
            return packet, address, self.now()
        return None

    def close(self) -> None:
        self.socket.close()
