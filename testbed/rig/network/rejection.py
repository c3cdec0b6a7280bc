"""What a network that refuses a packet sends back: a TCP reset, or ICMP "port unreachable".

Linux hides "host unreachable" from a UDP socket, which would then wait as if the packet had been dropped.
"""

import struct

_ICMP, _TCP = 1, 6
_FIN, _SYN, _RST, _ACK = 0x01, 0x02, 0x04, 0x10
_ECHO_REQUEST = 8
_PORT_UNREACHABLE = b"\3\3"


def checksum(data: bytes) -> bytes:
    padded = data + b"\0" * (len(data) % 2)
    total: int = sum(struct.unpack(f"!{len(padded) // 2}H", padded))
    return (0xFFFF - (total % 0xFFFF or 0xFFFF)).to_bytes(2)


def rejection_of(packet: bytes) -> bytes | None:
    """None for what must not be answered: errors, resets, later fragments and damaged packets."""
    if len(packet) < 28 or packet[0] >> 4 != 4 or int.from_bytes(packet[6:8]) & 0x1FFF:
        return None
    header_size = (packet[0] & 0xF) * 4
    protocol, payload = packet[9], packet[header_size:]
    addresses = packet[16:20] + packet[12:16]
    if protocol == _TCP:
        reply = _reset(payload, addresses)
    elif protocol == _ICMP and payload[:1] != bytes([_ECHO_REQUEST]):
        reply = None
    else:
        protocol, quoted = _ICMP, b"\0\0\0\0" + packet[: header_size + 8]
        reply = _PORT_UNREACHABLE + checksum(_PORT_UNREACHABLE + quoted) + quoted
    if reply is None:
        return None
    start = struct.pack("!BBHIBB", 0x45, 0, 20 + len(reply), 0, 64, protocol)
    return start + checksum(start + addresses) + addresses + reply


def _reset(segment: bytes, addresses: bytes) -> bytes | None:
    if len(segment) < 20 or segment[13] & _RST:
        return None
    source, target, sequence, acknowledged, offset, flags = struct.unpack("!HHIIBB", segment[:14])
    if flags & _ACK:
        numbers = (acknowledged, 0, 0x50, _RST)
    else:
        length = len(segment) - (offset >> 4) * 4 + bool(flags & _SYN) + bool(flags & _FIN)
        numbers = (0, (sequence + length) % 2**32, 0x50, _RST | _ACK)
    start = struct.pack("!HHIIBBH", target, source, *numbers, 0)
    return start + checksum(addresses + struct.pack("!HH", _TCP, 20) + start) + b"\0\0"
