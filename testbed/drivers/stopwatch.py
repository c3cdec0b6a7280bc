"""Times the parts of one exchange with a server, so that a report can say where a request's time went."""

import socket
import struct
from time import monotonic

from testbed.history.requests import Send, SendEnding

_BUSY_TIME = struct.Struct("168xQ")  # In `tcp_info`: microseconds with bytes sent and not yet acknowledged.


class Stopwatch:
    """A driver notes what its protocol lets it see. Times are `time.monotonic()`."""

    def __init__(self) -> None:
        self.host = ""
        self.start = self.end = monotonic()
        self.ending: int | SendEnding = "abandoned"
        self.is_looking_up = False
        self.looked_up: float | None = None
        self.connected: float | None = None
        self.delivered: float | None = None
        self.replied: float | None = None
        self.sent = self.received = 0
        self._sending: float | None = None
        self._busy: float | None = None

    def begin_upload(self, connection: socket.socket, size: int) -> None:
        self._sending, self._busy, self.sent = monotonic(), _busy_time(connection), size

    def end_upload(self, connection: socket.socket) -> None:
        """Call it at any later time. Writing returns long before a slow link has carried the bytes."""
        if self.delivered is not None or self._sending is None or self._busy is None:
            return
        if (busy := _busy_time(connection)) is not None:
            self.delivered = min(self._sending + busy - self._busy, self.replied or monotonic())

    def heard(self, data: bytes) -> bytes:
        if data and not self.received:
            self.replied = monotonic()
        self.received += len(data)
        return data

    def record(self, due: float) -> Send:
        return Send(
            self.host,
            round(self.start - due, 4),
            round(self.end - due, 4),
            "no_address" if self.is_looking_up else self.ending,
            self.looked_up and round(self.looked_up - due, 4),
            self.connected and round(self.connected - due, 4),
            self.delivered and round(self.delivered - due, 4),
            self.replied and round(self.replied - due, 4),
            self.sent,
            self.received,
        )


def _busy_time(connection: socket.socket) -> float | None:
    try:
        info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _BUSY_TIME.size)
        return int(_BUSY_TIME.unpack(info)[0]) / 1e6
    except (OSError, AttributeError, struct.error):  # It is closed, or this is not Linux.
        return None
