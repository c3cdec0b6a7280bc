"""Carries a question from one site's router to another's, and its answer back, as packets on the links."""

import selectors
import socket
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import count

from testbed.rig.network.fabric import Fabric
from testbed.rig.network.names import Names, split_id

PORT = 53
LONGEST_MESSAGE = 4096
_MOST_WAITING = 4096  # Between two sites. Lost questions are forgotten, the oldest first.

Waiter = Callable[[bool], None]  # Told True when the answer is back, or False if a link refused the question.


class _Way:
    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._numbers = count()
        self._waiting: dict[bytes, Waiter] = {}

    def ask(self, question: bytes, waiter: Waiter) -> None:
        message_id = (next(self._numbers) % 2**16).to_bytes(2)
        self._waiting[message_id] = waiter
        if len(self._waiting) > _MOST_WAITING:
            del self._waiting[next(iter(self._waiting))]
        try:
            self._channel.send(message_id + question)
        except ConnectionRefusedError:
            self._refused()

    def hear(self) -> None:
        try:
            message_id, _ = split_id(self._channel.recv(LONGEST_MESSAGE))
        except ConnectionRefusedError:
            self._refused()
        else:
            if waiter := self._waiting.pop(message_id, None):
                waiter(True)

    def _refused(self) -> None:
        """The kernel does not say which question it was."""
        refused, self._waiting = self._waiting, {}
        for waiter in refused.values():
            waiter(False)


class NameServers(ExitStack):
    """Each is made when it is first needed. The selector's owner calls a key's data when it is readable."""

    def __init__(self, fabric: Fabric, names: Names, selector: selectors.BaseSelector) -> None:
        super().__init__()
        self._fabric, self._names, self._selector = fabric, names, selector
        self._servers: set[str] = set()
        self._ways: dict[tuple[str, str], _Way] = {}

    def ask(self, site: str, known_at: str, question: bytes, waiter: Waiter) -> None:
        if known_at not in self._servers:
            server = self._socket(known_at, PORT)
            self._selector.register(server, selectors.EVENT_READ, partial(self._serve, server, known_at))
            self._servers.add(known_at)
        if (site, known_at) not in self._ways:
            channel = self._socket(site, 0)
            channel.connect((self._fabric.gateway(known_at), PORT))
            way = self._ways[site, known_at] = _Way(channel)
            self._selector.register(channel, selectors.EVENT_READ, way.hear)
        self._ways[site, known_at].ask(question, waiter)

    def _socket(self, site: str, port: int) -> socket.socket:
        return self.enter_context(self._fabric.routers[site].datagrams(self._fabric.gateway(site), port))

    def _serve(self, server: socket.socket, site: str) -> None:
        message, asker = server.recvfrom(LONGEST_MESSAGE)
        message_id, question = split_id(message)
        server.sendto(message_id + self._names.answer(question, site).reply, asker)
