"""`verify` by MQTT: a subscriber that keeps every message which it is given."""

import json
import socket
import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from testbed.drivers.mqtt.client import Client
from testbed.rig.control import Control
from testbed.spec.urls import topic_of
from testbed.spec.verify import Verify
from testbed.workload.failures import Failure, failure_of

# Short, since a broker that has lost its subscription drops what is published until this is back.
_BEFORE_RECONNECTING = 0.05
_EXACTLY_ONCE = 2  # So each message comes at the QoS at which it was published.


class Subscription:
    def __init__(
        self, control: Control, verify: Verify, dial: Callable[[], socket.socket], wait: float
    ) -> None:
        """Returns once it is subscribed, or after `wait`."""
        self._control, self._topic = control, unquote(topic_of(verify.url))
        self._payloads: list[object] = []
        self._is_parsed = verify.ids is not None
        self._subscribed = threading.Event()
        self._problem = "the broker did not answer"
        self._is_wanted, self._is_leaving = True, False
        self._unsubscribed = threading.Event()
        self._client = client = Client(lambda: _probed(dial()), verify.headers, resumes=True)
        client.on_message, client.on_subscribe = self._on_message, self._on_subscribe
        client.on_unsubscribe = lambda *_: self._unsubscribed.set()
        self._thread = control.spawn(self._run)
        self._began_in_time = control.wait_for(self._subscribed.is_set, wait)
        self._first_problem = self._problem

    def _run(self) -> None:
        while self._stays():
            try:
                self._client.serve(lambda: self._client.subscribe(self._topic, _EXACTLY_ONCE), self._stays)
            except (OSError, Failure) as error:
                self._problem = str(error if isinstance(error, Failure) else failure_of(error))
            self._subscribed.clear()
            self._control.sleep(_BEFORE_RECONNECTING)

    def _stays(self) -> bool:
        if self._is_leaving and self._subscribed.is_set():
            self._subscribed.clear()
            self._client.unsubscribe(self._topic)  # Or a broker that outlives the run would queue forever.
        return self._is_wanted and not self._control.stopped

    def _on_subscribe(self, _: object, __: object, ___: object, reasons: list[Any], ____: object) -> None:
        if reasons[0].is_failure:
            self._problem = "the broker refused the subscription"
        else:
            self._subscribed.set()

    def _on_message(self, _: object, __: object, message: Any) -> None:
        if message.retain:  # A copy of an old one, which the broker gives to each new subscription.
            return
        text = message.payload.decode(errors="replace")
        try:
            self._payloads.append(json.loads(text) if self._is_parsed else text)
        except (ValueError, RecursionError):
            self._payloads.append(text)

    def payloads(self, wait: float) -> list[object]:
        """A ValueError unless they can be taken for all that have arrived."""
        if not self._began_in_time:
            raise ValueError(f"it could not subscribe before the first request ({self._first_problem})")
        if not self._control.wait_for(self._subscribed.is_set, wait):
            raise ValueError(self._problem)
        return list(self._payloads)

    def close(self, wait: float) -> bool:
        """Whether the broker could still be heard. A dead connection looks like a quiet one."""
        self._is_leaving = True
        was_heard = self._control.wait_for(self._unsubscribed.is_set, wait)
        self._is_wanted = False
        self._thread.join(1)
        return was_heard


def _probed(connection: socket.socket) -> socket.socket:
    """A broker that loses power says nothing. A short MQTT keep-alive would also hang up on a slow one."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in ((socket.TCP_KEEPIDLE, 1), (socket.TCP_KEEPINTVL, 1), (socket.TCP_KEEPCNT, 127)):
        connection.setsockopt(socket.IPPROTO_TCP, option, value)
    return connection
