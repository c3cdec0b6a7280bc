"""Moves a thread into a network namespace and back. Light enough for any helper process to import."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from testbed.syscalls import CLONE_NEWNET, setns

OWN_NAMESPACE = "/proc/thread-self/ns/net"


@contextmanager
def returning() -> Iterator[None]:
    home = os.open(OWN_NAMESPACE, os.O_RDONLY)
    try:
        yield
    finally:
        setns(home, CLONE_NEWNET)
        os.close(home)


@contextmanager
def entered(namespace: int) -> Iterator[None]:
    """Sockets and processes made meanwhile stay there."""
    with returning():
        setns(namespace, CLONE_NEWNET)
        yield
