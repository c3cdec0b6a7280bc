"""What the HTTP proxy read inside TLS, for the record of calls, which sees only packets.

Both know a connection by the random in its hello, which any proxy between them passes on.
"""

import json
import os
from collections import deque
from contextlib import ExitStack, suppress
from typing import Any

from testbed.rig.network.call_heads import route_of, trace_of
from testbed.rig.network.conversations import SeenCall

_MOST_CONNECTIONS = 50_000
_TLS_GOODBYE = 96  # Bytes, at the most, in the two alerts with which the JVM closes.


class Witness:
    """The proxy's end. It writes before it passes anything on, so no packet can outrun it."""

    def __init__(self, pipe: int, hello: bytes) -> None:
        self._pipe, self._hello = pipe, hello.hex()
        self._tell()

    def asked(self, head: bytes) -> None:
        self._tell(route_of(head), trace_of(head))

    def answered(self, status: int) -> None:
        self._tell(status)

    def _tell(self, *what: object) -> None:
        with suppress(OSError):  # Nobody is recording.
            os.write(self._pipe, json.dumps([self._hello, *what]).encode() + b"\n")


class Deciphered(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._reading, self.pipe = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self.callback(os.close, self._reading)
        self.callback(os.close, self.pipe)
        self._partial = b""
        self._requests: dict[bytes, deque[list[Any]]] = {}  # Each is its route and trace, then its status.

    def take_in(self) -> None:
        with suppress(BlockingIOError):
            *lines, self._partial = (self._partial + os.read(self._reading, 2**20)).split(b"\n")
            for text, *what in map(json.loads, lines):
                hello = bytes.fromhex(text)
                requests = self._requests[hello] = self._requests.pop(hello, deque())  # The latest last.
                if len(what) == 2:
                    requests.append(what)
                elif requests:
                    requests[-1] += what
                if len(self._requests) > _MOST_CONNECTIONS:
                    del self._requests[next(iter(self._requests))]

    def knows(self, hello: bytes | None) -> bool:
        if hello is not None and hello not in self._requests:
            self.take_in()
        return hello in self._requests

    def completed(self, calls: list[SeenCall]) -> list[SeenCall]:
        """Give it each call once, in order. It leaves out what proves to be no call."""
        self.take_in()
        return [call for call in calls if self._complete(call)]

    def _complete(self, call: SeenCall) -> bool:
        if call.hello not in self._requests or call.sequence is None:
            return True
        if not (requests := self._requests[call.hello]):  # It never arrived.
            return call.size > _TLS_GOODBYE
        call.route, call.trace, *status = requests.popleft()
        if call.ending == "answered":
            call.ending = status[0] if status else "closed"
        return True
