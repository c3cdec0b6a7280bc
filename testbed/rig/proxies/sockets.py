"""Sockets for the HTTP proxy and the relay."""

import asyncio
import socket
import struct
from contextlib import suppress

BACKLOG = 4096


def tcp_socket() -> socket.socket:
    """asyncio turns Nagle's delay off only on a socket that names its protocol."""
    made = socket.socket(proto=socket.IPPROTO_TCP)
    made.setblocking(False)
    return made


def listening(host: str, port: int) -> socket.socket:
    with socket.create_server((host, port), backlog=BACKLOG) as made:
        return socket.socket(proto=socket.IPPROTO_TCP, fileno=made.detach())


def reset(writer: asyncio.StreamWriter) -> None:
    """Makes its closing a reset, as a reset or a refusal on a relay's other side should be."""
    with suppress(OSError, AttributeError):  # It is closed already.
        writer.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
        )
