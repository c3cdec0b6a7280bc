"""A namespace's netem queues in the kernel: setting them, and reading them back.

The messages are our own. pyroute2's have no burst loss and leave out a zero, which netem reads as "keep what
you have"; and they take milliseconds each, where a fault on many copies sends thousands.
"""

import os
import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

from pyroute2.netlink import (
    NLM_F_ACK,
    NLM_F_CREATE,
    NLM_F_DUMP,
    NLM_F_REPLACE,
    NLM_F_REQUEST,
    NLMSG_DONE,
    NLMSG_ERROR,
)
from pyroute2.netlink.rtnl import RTM_GETQDISC, RTM_NEWQDISC, TC_H_ROOT

from testbed.rig.network.shaper import MOST_IN_FLIGHT

ETHERNET_HEADER = 14
CERTAIN = 2**32 - 1
# netem keeps packets in order, through jitter and through a change, only while it has some rate.
FASTEST = 2**32 - 1
_HANDLE = 0x10000

# From linux/netlink.h, linux/rtnetlink.h and linux/pkt_sched.h.
_MESSAGE = struct.Struct("IHH8x")  # Length, type, flags.
_ATTRIBUTE = struct.Struct("HH")  # Length, type.
_QUEUE = struct.Struct("4xiII4x")  # Interface, handle, parent.
_OPTIONS = struct.Struct("4xII4xI4x")  # Limit, loss, duplicate. Attributes follow.
_KIND, _SETTINGS, _STATISTICS = 1, 2, 3
_CORRUPT, _LOSS_MODEL, _RATE, _DELAY, _JITTER = 4, 5, 6, 10, 11
_GILBERT_ELLIOTT = 2
_TYPE_BITS = 0x3FFF
_NETEM = b"netem\0"


class Netem(NamedTuple):
    """In the kernel's units: bytes a second, nanoseconds, and chances out of CERTAIN."""

    rate: int = FASTEST
    limit: int = MOST_IN_FLIGHT
    delay: int = 0
    jitter: int = 0
    loss: int = 0
    bursts: tuple[int, int] | None = None  # The chances of entering and leaving one.
    duplicate: int = 0
    corrupt: int = 0


class Queue(NamedTuple):
    netem: Netem
    drops: int


def _attribute(kind: int, value: bytes) -> bytes:
    return _ATTRIBUTE.pack(_ATTRIBUTE.size + len(value), kind) + value + bytes(-len(value) % 4)


def _attributes(data: bytes, start: int = 0) -> dict[int, bytes]:
    found = {}
    while start < len(data):
        length, kind = _ATTRIBUTE.unpack_from(data, start)
        found[kind & _TYPE_BITS] = data[start + _ATTRIBUTE.size : start + length]
        start += length + -length % 4
    return found


def _encode(netem: Netem) -> bytes:
    parts = [
        _OPTIONS.pack(netem.limit, netem.loss, netem.duplicate),
        _attribute(_CORRUPT, struct.pack("I4x", netem.corrupt)),
        _attribute(_RATE, struct.pack("Ii8x", netem.rate, -ETHERNET_HEADER)),
        _attribute(_DELAY, struct.pack("q", netem.delay)),
        _attribute(_JITTER, struct.pack("q", netem.jitter)),
    ]
    if netem.bursts:
        parts.append(
            _attribute(_LOSS_MODEL, _attribute(_GILBERT_ELLIOTT, struct.pack("II8x", *netem.bursts)))
        )
    return b"".join(parts)


def _decode(options: bytes) -> Netem:
    limit, loss, duplicate = _OPTIONS.unpack_from(options)
    more = _attributes(options, _OPTIONS.size)
    chain = _attributes(more.get(_LOSS_MODEL, b"")).get(_GILBERT_ELLIOTT)
    return Netem(
        rate=struct.unpack_from("I", more[_RATE])[0],
        limit=limit,
        delay=struct.unpack_from("q", more[_DELAY])[0],
        jitter=struct.unpack_from("q", more[_JITTER])[0],
        loss=loss,
        bursts=struct.unpack_from("II", chain) if chain else None,
        duplicate=duplicate,
        corrupt=struct.unpack_from("I", more[_CORRUPT])[0],
    )


def netlink_socket() -> socket.socket:
    """In the calling thread's namespace. It never waits: the kernel has answered when `send` returns."""
    return socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, socket.NETLINK_ROUTE)


def _ask(netlink: socket.socket, kind: int, flags: int, body: bytes) -> Iterator[bytes]:
    """The bodies of the kernel's replies. Raises OSError if it refuses."""
    netlink.send(_MESSAGE.pack(_MESSAGE.size + len(body), kind, NLM_F_REQUEST | flags) + body)
    while True:
        data, start = netlink.recv(2**15), 0
        while start < len(data):
            length, reply, _ = _MESSAGE.unpack_from(data, start)
            body = data[start + _MESSAGE.size : start + length]
            if reply in (NLMSG_ERROR, NLMSG_DONE):
                if code := -struct.unpack_from("i", body)[0]:
                    raise OSError(code, os.strerror(code))
                return
            yield body
            start += length + -length % 4


def set_netem(netlink: socket.socket, index: int, netem: Netem) -> None:
    """Makes the interface's queue, or changes it in place with what it holds."""
    body = (
        _QUEUE.pack(index, _HANDLE, TC_H_ROOT)
        + _attribute(_KIND, _NETEM)
        + _attribute(_SETTINGS, _encode(netem))
    )
    list(_ask(netlink, RTM_NEWQDISC, NLM_F_ACK | NLM_F_CREATE | NLM_F_REPLACE, body))


def read_queues(netlink: socket.socket) -> dict[int, Queue]:
    """By their interface's index."""
    queues = {}
    for body in _ask(netlink, RTM_GETQDISC, NLM_F_DUMP, bytes(_QUEUE.size)):
        about = _attributes(body, _QUEUE.size)
        if about[_KIND] == _NETEM:
            (drops,) = struct.unpack_from("12xI", about[_STATISTICS])
            queues[_QUEUE.unpack_from(body)[0]] = Queue(_decode(about[_SETTINGS]), drops)
    return queues
