"""A site's sockets and names, so that one process can send from many sites."""

from gevent import socket

from testbed.drivers.dns import look_up
from testbed.syscalls import CLONE_NEWNET, setns
from testbed.wire.load import Site
from testbed.workload.failures import Failure


class Network:
    _entered: int | None = None  # Greenlets share a thread, and so its namespace.

    def __init__(self, site: Site, namespaces: list[int]) -> None:
        self._namespace = None if site["namespace"] is None else namespaces[site["namespace"]]
        self._hosts = site["hosts"]
        self._resolver = site["resolver"]
        self.authority = site.get("authority")

    def enter(self) -> None:
        if self._namespace not in (None, Network._entered):
            setns(self._namespace, CLONE_NEWNET)
            Network._entered = self._namespace

    def socket(self, kind: int) -> socket.socket:
        """A socket stays in the namespace in which it was made."""
        self.enter()
        return socket.socket(socket.AF_INET, kind)

    def address(self, name: str) -> str:
        if name in self._hosts:
            return self._hosts[name]
        if self._resolver is None:
            raise Failure("name not found")
        with self.socket(socket.SOCK_DGRAM) as channel:
            return look_up(name, self._resolver, channel)
