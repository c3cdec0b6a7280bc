"""Network namespaces held by a descriptor. They have no name, so they vanish with the rig."""

import fcntl
import os
import socket
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

from pyroute2 import IPRoute

from testbed.rig.network.entering import OWN_NAMESPACE, entered, returning
from testbed.syscalls import CLONE_NEWNET, unshare

_SIOCSIFMTU = 0x8922


def _sysctl(name: str) -> Path:
    return Path("/proc/sys/net", *name.split("."))


class Namespace:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    @classmethod
    def new(cls) -> Self:
        with returning():
            unshare(CLONE_NEWNET)
            return cls(os.open(OWN_NAMESPACE, os.O_RDONLY))

    @classmethod
    def of_process(cls, pid: int) -> Self:
        return cls(os.open(f"/proc/{pid}/ns/net", os.O_RDONLY))

    def entered(self) -> AbstractContextManager[None]:
        return entered(self.descriptor)

    @contextmanager
    def netlink(self) -> Iterator[Any]:
        with self.entered(), IPRoute() as route:
            yield route

    def datagrams(self, address: str, port: int) -> socket.socket:
        """A UDP socket that is bound there, and never waits."""
        with self.entered():
            channel = socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        channel.bind((address, port))
        return channel

    def configure(self, settings: Mapping[str, int | str]) -> None:
        """Sets `net.*` sysctls. Those of a protocol that the kernel lacks are left out."""
        with self.entered():
            for name, value in settings.items():
                if (path := _sysctl(name)).exists():
                    path.write_text(str(value))

    def settings(self, names: Iterable[str]) -> dict[str, str]:
        with self.entered():
            return {name: _sysctl(name).read_text() for name in names if _sysctl(name).exists()}

    def set_mtu(self, interface: str, mtu: int) -> None:
        """By an ioctl, since a fault sets hundreds at once and a netlink session costs milliseconds."""
        with self.entered(), socket.socket(type=socket.SOCK_DGRAM) as handle:
            fcntl.ioctl(handle, _SIOCSIFMTU, struct.pack("16si20x", interface.encode(), mtu))

    def packets_received(self, interface: str) -> int:
        with self.entered():
            table = Path("/proc/thread-self/net/dev").read_text()
        return int(table.partition(f"{interface}:")[2].split()[1])

    def close(self) -> None:
        os.close(self.descriptor)
