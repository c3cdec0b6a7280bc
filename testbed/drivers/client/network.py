"""A site's network, so that one process can send from many sites."""

from gevent import socket

from testbed.syscalls import CLONE_NEWNET, setns


class Network:
    _entered: int | None = None  # Greenlets share a thread, and so its namespace.

    def __init__(self, namespace: int | None) -> None:
        """`namespace` is a descriptor; None is the process's own."""
        self._namespace = namespace

    def enter(self) -> None:
        if self._namespace not in (None, Network._entered):
            setns(self._namespace, CLONE_NEWNET)
            Network._entered = self._namespace

    def socket(self, kind: int) -> socket.socket:
        """A socket stays in the namespace in which it was made."""
        self.enter()
        return socket.socket(socket.AF_INET, kind)
