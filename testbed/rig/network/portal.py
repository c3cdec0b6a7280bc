"""A captive portal, as packets in and packets out, since it must answer for every address and port.

Nothing is lost or reordered between a host and the near end of its link, so this much of TCP is enough.
"""

import re
from collections import Counter
from dataclasses import dataclass

from testbed.rig.network.packets import ACK, FIN, PSH, RST, SYN, TcpSegment, payload_of, tcp_reply_to
from testbed.rig.network.rejection import rejection_of
from testbed.wire.links import PortalSettings

_REQUEST_LINE = re.compile(rb"([A-Z]{3,10}) (/[^\s?]*|http://)")
_SEGMENT = 1400


@dataclass(slots=True)
class _Connection:
    sent: int = 1  # Its own numbers begin at 0.
    is_answered: bool = False


class Portal:
    def __init__(self, counts: Counter[str]) -> None:
        self._counts = counts
        self._connections: dict[bytes, _Connection] = {}

    def replies(self, packet: bytes, key: bytes, settings: PortalSettings) -> list[bytes]:
        """To a TCP packet from the near side. It answers one request a connection, from its first line."""
        heard = TcpSegment.read(payload_of(packet) or b"")
        if heard.flags & (SYN | ACK) == SYN:
            self._connections[key] = _Connection()
            return [tcp_reply_to(packet, TcpSegment(0, heard.end, SYN | ACK))]
        if (connection := self._connections.get(key)) is None or heard.flags & RST:
            return self._reset(packet, key)
        if heard.flags & FIN and not heard.data:
            del self._connections[key]
            flags = ACK if connection.is_answered else ACK | FIN
            return [tcp_reply_to(packet, TcpSegment(connection.sent, heard.end, flags))]
        if not heard.data:
            return []
        if connection.is_answered:  # The rest of the request.
            return [tcp_reply_to(packet, TcpSegment(connection.sent, heard.end, ACK))]
        if (request := _REQUEST_LINE.match(heard.data)) is None:
            self._counts["refused_connections"] += 1
            return self._reset(packet, key)
        self._counts["calls"] += 1
        message = (settings.page if request[2] == settings.page_path.encode() else settings.reply).encode()
        if request[1] == b"HEAD":
            message = b"".join(message.partition(b"\r\n\r\n")[:2])
        segments = [
            TcpSegment(connection.sent + start, heard.end, ACK | PSH, message[start : start + _SEGMENT])
            for start in range(0, len(message), _SEGMENT)
        ]
        segments.append(TcpSegment(segments[-1].end, heard.end, ACK | FIN))
        connection.sent, connection.is_answered = segments[-1].end, True
        return [tcp_reply_to(packet, segment) for segment in segments]

    def _reset(self, packet: bytes, key: bytes) -> list[bytes]:
        self._connections.pop(key, None)
        return list(filter(None, [rejection_of(packet)]))
