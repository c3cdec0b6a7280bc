"""Sockets, and waiting on them, for the proxies and the relay."""

import asyncio
import socket
import struct
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

BACKLOG = 4096


async def first_of(*work: Coroutine[Any, Any, bool | None]) -> bool:
    """Runs them until one ends, and says whether that one returned True."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    results = [task.result() for task in done]
    return any(results)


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
        if writer.get_extra_info("ssl_object"):  # Closing would first say goodbye in good order.
            writer.transport.abort()
