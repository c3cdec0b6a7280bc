"""A paho client on a socket that is made for it. It runs in a worker's greenlet, or in the rig's thread."""

import os
import secrets
import select
import socket
from collections.abc import Callable, Mapping
from typing import Any

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from testbed.workload.failures import Failure

_LOOK_UP_EVERY_MS = 250
_STATUSES = {"Bad user name or password": 401, "Not authorized": 403, "Server unavailable": 503}


class Refused(Failure):
    def __init__(self, reason: str) -> None:
        super().__init__(f"the broker refused the connection: {reason.lower()}")
        self.status = _STATUSES.get(reason, 400)


class Client(paho.Client):
    def __init__(self, dial: Callable[[], socket.socket], account: Mapping[str, str], resumes: bool) -> None:
        """With `resumes`, the broker keeps its session from one connection to the next."""
        name = f"testbed{secrets.token_hex(8)}"  # A broker need take no more than 23 letters and digits.
        super().__init__(CallbackAPIVersion.VERSION2, name, not resumes, reconnect_on_failure=False)
        account = {key.lower(): value for key, value in account.items()}
        self.username_pw_set(account.get("username"), account.get("password"))
        self._dial = dial

    def _create_socket(self) -> Any:
        return self._dial()

    def _sock_send(self, buf: Any) -> int:
        """gevent's TLS socket gives 0 when it is full, at which paho would drop the rest of the packet."""
        if sent := super()._sock_send(buf):
            return sent
        raise BlockingIOError

    def serve(self, on_accepted: Callable[[], object], is_wanted: Callable[[], bool] = lambda: True) -> None:
        """Connects, and stays while it is wanted. Raises Failure or OSError if it cannot."""
        refusals: list[Refused] = []

        def on_connect(_: object, __: object, ___: object, reason: ReasonCode, ____: object) -> None:
            if reason.is_failure:
                refusals.append(Refused(str(reason)))
            else:
                on_accepted()

        self.on_connect = on_connect
        wake = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self.on_socket_register_write = lambda *_: os.eventfd_write(wake, 1)  # So only this loop writes.
        try:
            self.connect("broker")
            while is_wanted():
                if not self._turn(wake):
                    raise refusals[0] if refusals else Failure("cut short")
        finally:
            if (connection := self.socket()) is not None:
                self.disconnect()
                self.loop_write()
                connection.close()
            self.on_socket_register_write = None
            self._sock_close()
            os.close(wake)

    def _turn(self, wake: int) -> bool:
        """paho's own loop uses `select`, which fails in a process with over a thousand open files."""
        connection: Any = self.socket()
        waiting = select.poll()
        waiting.register(wake, select.POLLIN)
        waiting.register(connection.fileno(), select.POLLIN | select.POLLOUT * self.want_write())
        is_decrypted = hasattr(connection, "pending") and connection.pending()
        if wake in dict(waiting.poll(0 if is_decrypted else _LOOK_UP_EVERY_MS)):
            os.eventfd_read(wake)
        return not (self.loop_read() or self.loop_write() or self.loop_misc()) and self.socket() is not None
