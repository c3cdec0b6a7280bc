"""The TCP sockets that listen in the calling thread's network namespace."""

import sys
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

_LISTENING = "0A"


def listening_addresses() -> list[tuple[IPv4Address | IPv6Address, int]]:
    found = {}
    for table in ("tcp", "tcp6"):
        with suppress(FileNotFoundError):  # The kernel may lack IPv6.
            for row in Path("/proc/thread-self/net", table).read_text().splitlines()[1:]:
                _, local, _, state, *_ = row.split()
                if state == _LISTENING:
                    address, port = local.split(":")
                    words = (int(address[i : i + 8], 16) for i in range(0, len(address), 8))
                    packed = b"".join(word.to_bytes(4, sys.byteorder) for word in words)
                    found[local] = (ip_address(packed), int(port, 16))
    return list(found.values())
