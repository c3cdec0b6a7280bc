"""Reads and makes the few parts of IPv4 packets that a link acts on."""

import struct
from typing import NamedTuple

ICMP, TCP, UDP = 1, 6, 17
FIN, SYN, RST, PSH, ACK = 0x01, 0x02, 0x04, 0x08, 0x10


class Flow(NamedTuple):
    protocol: int
    key: bytes  # The same both ways: the protocol, then the near end's address and port, then the far end's.
    flags: int  # TCP's.

    @property
    def ports(self) -> tuple[int, int]:
        return int.from_bytes(self.key[5:7]), int.from_bytes(self.key[11:])


def payload_of(packet: bytes) -> bytes | None:
    """None for later fragments and damaged packets."""
    if len(packet) < 28 or packet[0] >> 4 != 4 or int.from_bytes(packet[6:8]) & 0x1FFF:
        return None
    return packet[(packet[0] & 0xF) * 4 :]


def flow_of(packet: bytes, upward: bool) -> Flow | None:
    """None unless it is TCP or UDP."""
    payload = payload_of(packet)
    if payload is None or len(payload) < {TCP: 20, UDP: 8}.get(packet[9], len(packet)):
        return None
    source, target = packet[12:16] + payload[:2], packet[16:20] + payload[2:4]
    ends = source + target if upward else target + source
    return Flow(packet[9], packet[9:10] + ends, payload[13] if packet[9] == TCP else 0)


class TcpSegment(NamedTuple):
    sequence: int
    acknowledged: int
    flags: int
    data: bytes = b""

    @classmethod
    def read(cls, payload: bytes) -> "TcpSegment":
        sequence, acknowledged, offset, flags = struct.unpack("!IIBB", payload[4:14])
        return cls(sequence, acknowledged, flags, payload[(offset >> 4) * 4 :])

    @property
    def end(self) -> int:
        """The number that acknowledges it."""
        return (self.sequence + len(self.data) + bool(self.flags & SYN) + bool(self.flags & FIN)) % 2**32


def checksum(data: bytes) -> bytes:
    padded = data + b"\0" * (len(data) % 2)
    total: int = sum(struct.unpack(f"!{len(padded) // 2}H", padded))
    return (0xFFFF - (total % 0xFFFF or 0xFFFF)).to_bytes(2)


def reply_to(packet: bytes, protocol: int, payload: bytes) -> bytes:
    addresses = packet[16:20] + packet[12:16]
    start = struct.pack("!BBHIBB", 0x45, 0, 20 + len(payload), 0, 64, protocol)
    return start + checksum(start + addresses) + addresses + payload


def tcp_reply_to(packet: bytes, segment: TcpSegment) -> bytes:
    source, target = struct.unpack_from("!HH", packet, (packet[0] & 0xF) * 4)
    window = 0 if segment.flags & RST else 0xFFFF
    start = struct.pack(
        "!HHIIBBH", target, source, segment.sequence, segment.acknowledged, 0x50, segment.flags, window
    )
    rest = b"\0\0" + segment.data
    covered = packet[12:20] + struct.pack("!HH", TCP, 20 + len(segment.data)) + start + rest
    return reply_to(packet, TCP, start + checksum(covered) + rest)
