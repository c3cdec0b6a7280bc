"""Listens to a host's TCP without standing in its way."""

import socket
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

from testbed.rig.network.conversations import FIN, PSH, RST, SYN, Ends, Segment
from testbed.rig.network.namespace import Namespace
from testbed.rig.network.packet_filter import attach_filter

_ALL_PROTOCOLS, _TIMESTAMPS, _FORCE_BUFFER = 3, 35, 33
_PACKET_LEVEL, _STATISTICS = 263, 6
_OPENINGS = (b"GET ", b"POST", b"PUT ", b"PATC", b"DELE", b"HEAD", b"OPTI", b"QUER", b"HTTP")
_PACKET_TYPE = 2**32 - 0x1000 + 4  # SKF_AD_OFF + SKF_AD_PKTTYPE.
_MOST_PORTS = 64  # A filter's jumps are short.
_TLS_HANDSHAKE, _TLS_DATA = 0x1603, 0x1703
_KEPT_BYTES = 2048  # Enough for the headers of most requests.
_BUFFER = 16 * 2**20
_BATCH = 10_000

_SOCK_DIAG, _BY_FAMILY, _REQUEST, _DUMP, _ERROR = 4, 20, 0x1, 0x300, 2
_ESTABLISHED, _SYN_SENT = 1, 2
_SOCKET = struct.Struct("=4xH11xB58xI")  # The message's type, then `idiag_state` and `idiag_wqueue`.


class SocketState(NamedTuple):
    is_open: bool
    is_sending: bool = False  # The other host has yet to acknowledge something.


def _filter(own_ports: list[int]) -> bytes:
    """Classic BPF: TCP that opens or closes a connection, ends a write, or begins a message.

    What the host serves on its own ports is left out, so a busy load costs the rig nothing.
    """
    accept, drop = "accept", "drop"
    program: list[tuple[int, int | str, int | str, int]] = [
        (0x30, 0, 0, 0),  # The first byte: IPv4 with no options.
        (0x15, 0, drop, 0x45),
        (0x30, 0, 0, 9),  # The protocol.
        (0x15, 0, drop, socket.IPPROTO_TCP),
        (
            0x20,
            0,
            0,
            _PACKET_TYPE,
        ),  # The host's own port: the source's if it sent this, or else the target's.
        (0x15, 0, 2, socket.PACKET_OUTGOING),
        (0x28, 0, 0, 20),
        (0x05, 0, 0, 1),
        (0x28, 0, 0, 22),
        *((0x15, drop, 0, port) for port in own_ports[:_MOST_PORTS]),
        (0x30, 0, 0, 33),  # The flags.
        (0x45, accept, 0, SYN | FIN | RST | PSH),
        (0x30, 0, 0, 32),  # The TCP header's length, and then the first four bytes after it.
        (0x54, 0, 0, 0xF0),
        (0x74, 0, 0, 2),
        (0x07, 0, 0, 0),
        (0x40, 0, 0, 20),
        *((0x15, accept, 0, int.from_bytes(opening)) for opening in _OPENINGS),
        (0x74, 0, 0, 16),
        (0x15, accept, 0, _TLS_HANDSHAKE),
        (0x15, accept, 0, _TLS_DATA),
        (0x06, 0, 0, 0),
        (0x06, 0, 0, _KEPT_BYTES),
    ]
    places = {drop: len(program) - 2, accept: len(program) - 1}
    return b"".join(
        struct.pack("HBBI", code, *(places[j] - at - 1 if isinstance(j, str) else j for j in jumps), value)
        for at, (code, *jumps, value) in enumerate(program)
    )


class Tap(ExitStack):
    def __init__(self, namespace: Namespace, own_ports: list[int]) -> None:
        super().__init__()
        with namespace.entered():
            self._packets = tap = self.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0))
            self._sockets = self._open_socket_table()
        attach_filter(tap, _filter(own_ports))
        tap.setsockopt(socket.SOL_SOCKET, _TIMESTAMPS, 1)
        tap.setsockopt(socket.SOL_SOCKET, _FORCE_BUFFER, _BUFFER)
        tap.bind(("eth0", _ALL_PROTOCOLS))
        tap.setblocking(False)

    def fileno(self) -> int:
        return self._packets.fileno()

    def segments(self, offset: float) -> Iterator[Segment]:
        """Those that have come, at the kernel's own times, which `offset` moves to the trial's clock."""
        for _ in range(_BATCH):
            try:
                packet, notes, _, _ = self._packets.recvmsg(_KEPT_BYTES, 64)
            except OSError:  # It is empty.
                return
            seconds, nanoseconds = struct.unpack("ll", notes[0][2])
            if len(packet) >= 40:
                yield Segment.of(packet, round(seconds + nanoseconds / 1e9 + offset, 5))

    def has_overflowed(self) -> bool:
        """Since it was last asked."""
        return bool(struct.unpack("II", self._packets.getsockopt(_PACKET_LEVEL, _STATISTICS, 8))[1])

    def _open_socket_table(self) -> socket.socket | None:
        """None on a kernel without `tcp_diag`, which would say of every socket that it is gone."""
        try:
            table = self.enter_context(socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG))
            table.settimeout(1)
            table.send(_question(_DUMP, 0, bytes(36)))
            kind, error = struct.unpack_from("=4xH10xi", table.recv(4096))
        except OSError:
            return None
        return None if kind == _ERROR or error else table

    def state_of(self, ends: Ends) -> SocketState | None:
        """Of a connection that the host made. Giving up in an outage sends no packet."""
        if self._sockets is None:
            return None
        source, target, from_port, to_port = ends
        try:
            self._sockets.send(_question(0, 0, struct.pack("!HH16s16s", from_port, to_port, source, target)))
            answer = self._sockets.recv(4096).ljust(_SOCKET.size)
        except OSError:
            self._sockets = None  # A late answer would be taken for the next question's.
            return None
        kind, state, unacknowledged = _SOCKET.unpack_from(answer)
        if kind == _ERROR or state not in (_ESTABLISHED, _SYN_SENT):
            return SocketState(is_open=False)
        return SocketState(is_open=True, is_sending=state == _SYN_SENT or unacknowledged > 0)


def _question(flags: int, states: int, ends: bytes) -> bytes:
    """An `inet_diag_req_v2`. pyroute2 can only list all sockets, which walks the whole host's table."""
    body = struct.pack("=BB2xI36sIq", socket.AF_INET, socket.IPPROTO_TCP, states, ends, 0, -1)
    return struct.pack("=IHHII", 16 + len(body), _BY_FAMILY, _REQUEST | flags, 0, 0) + body
