"""What a network that refuses a packet sends back: a TCP reset, or ICMP "port unreachable".

Linux hides "host unreachable" from a UDP socket, which would then wait as if the packet had been dropped.
"""

from testbed.rig.network.packets import (
    ACK,
    ICMP,
    RST,
    TCP,
    TcpSegment,
    checksum,
    payload_of,
    reply_to,
    tcp_reply_to,
)

_ECHO_REQUEST = 8
_PORT_UNREACHABLE = b"\3\3"


def rejection_of(packet: bytes) -> bytes | None:
    """None for what must not be answered: errors, resets, later fragments and damaged packets."""
    if (payload := payload_of(packet)) is None:
        return None
    if packet[9] == TCP:
        return _reset(packet, payload)
    if packet[9] == ICMP and payload[:1] != bytes([_ECHO_REQUEST]):
        return None
    quoted = b"\0\0\0\0" + packet[: len(packet) - len(payload) + 8]
    return reply_to(packet, ICMP, _PORT_UNREACHABLE + checksum(_PORT_UNREACHABLE + quoted) + quoted)


def _reset(packet: bytes, payload: bytes) -> bytes | None:
    if len(payload) < 20 or (segment := TcpSegment.read(payload)).flags & RST:
        return None
    if segment.flags & ACK:
        return tcp_reply_to(packet, TcpSegment(segment.acknowledged, 0, RST))
    return tcp_reply_to(packet, TcpSegment(0, segment.end, RST | ACK))
