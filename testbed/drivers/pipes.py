"""The worker's two pipes, read and written without ever blocking the schedule."""

import json
import os
from collections import deque
from typing import NoReturn, TypeVar, cast

import gevent
from gevent.event import Event
from gevent.os import nb_read, nb_write

from testbed.errors import ExitCode
from testbed.history.requests import RequestEvent
from testbed.wire.channel import Answered
from testbed.wire.load import Busy, HandedOver, Played, Ready, SetupReport

Order = TypeVar("Order")
Report = RequestEvent | Ready | Busy | Answered[HandedOver] | Played | SetupReport

_BATCH_SIZE = 2**16
_GATHERING = 0.01  # Each write wakes the rig, which then takes a core from a fast load.
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def _abandoned() -> NoReturn:
    os._exit(ExitCode.INTERRUPTED)


class Orders:
    """JSON lines from the rig. The process ends when the rig closes the pipe."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._unread = b""
        os.set_blocking(descriptor, False)

    def read(self, kind: type[Order]) -> Order:
        """The next order, which the protocol says is of that kind."""
        pieces = [self._unread]
        while b"\n" not in pieces[-1]:
            pieces.append(nb_read(self._descriptor, _BATCH_SIZE) or _abandoned())
        line, _, self._unread = b"".join(pieces).partition(b"\n")
        return cast(Order, json.loads(line))


class Reports:
    """JSON lines to the rig. They wait in memory while the pipe is full."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._lines: deque[bytes] = deque()
        self._waiting = Event()
        self._closed = False
        os.set_blocking(descriptor, False)
        self._writer = gevent.spawn(self._write_all)

    def write(self, message: Report) -> None:
        self._lines.append(_to_json(message).encode() + b"\n")
        self._waiting.set()

    def close(self) -> None:
        self._closed = True
        self._waiting.set()
        self._writer.get()

    def _write_all(self) -> None:
        while self._lines or not self._closed:
            if not self._lines:
                self._waiting.clear()
                self._waiting.wait()
            batch = bytearray()
            while self._lines and len(batch) < _BATCH_SIZE:
                batch += self._lines.popleft()
            is_behind = bool(self._lines)
            try:
                while batch:
                    del batch[: nb_write(self._descriptor, batch)]
            except OSError:
                _abandoned()
            gevent.sleep(0 if is_behind else _GATHERING)
