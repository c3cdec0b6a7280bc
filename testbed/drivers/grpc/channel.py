"""A grpcio channel whose connections are made by the site's own network.

grpcio opens sockets on threads of its own, which know neither the site's namespace nor the run's names. So it
is given a Unix socket, and what it sends there is passed on, byte for byte.
"""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import gevent
import grpc
import grpc.experimental.gevent
from gevent import socket
from gevent.pool import Group

from testbed.drivers.connections import connect
from testbed.drivers.network import Network
from testbed.workload.attachments import LARGEST_FILE
from testbed.workload.failures import Failure, failure_of
from testbed.workload.templates import Server

_MOST_THREADS = 2**16
_IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None  # A busy disk would stall the schedule.
_AN_HOUR = 3600
_OPTIONS = {
    "grpc.use_local_subchannel_pool": 1,  # Or channels would share connections.
    "grpc.enable_http_proxy": 0,
    "grpc.enable_retries": 0,  # The load's `retry` decides.
    "grpc.min_reconnect_backoff_ms": _AN_HOUR * 1000,  # Also its limit on connecting; the deadline decides.
    "grpc.max_receive_message_length": LARGEST_FILE,
    "grpc.primary_user_agent": "lowres-testbed",
}


@cache
def start_grpc() -> object:
    """Gives a channel that is never used or closed. grpcio would otherwise stop and start between calls."""
    grpc.experimental.gevent.init_gevent()
    # A channel with a call under way holds a thread. With gevent's ten, a frozen server would stop the load.
    gevent.get_hub().threadpool.maxsize = _MOST_THREADS
    grpc._common.MAXIMUM_WAIT_TIMEOUT = _AN_HOUR  # Or each waiting call wakes ten times a second.
    return grpc.insecure_channel(f"unix:{os.devnull}")


class Channel:
    def __init__(self, network: Network, server: Server, authority: str) -> None:
        self.failure: Failure | None = None  # Why a connection could not be made, or has ended.
        self.calls = 0
        self._network, self._server = network, server
        self._listener = socket.socket(socket.AF_UNIX)
        with tempfile.TemporaryDirectory(
            dir=_IN_MEMORY
        ) as folder:  # Gone at once, since a worker may be killed.
            self._listener.bind(f"{folder}/socket")
            self._address = os.open(f"{folder}/socket", os.O_PATH)
        self._listener.listen()
        self._greenlets = Group()
        self._greenlets.spawn(self._accept)
        options = _OPTIONS | {"grpc.default_authority": authority}
        self._channel = grpc.insecure_channel(f"unix:/proc/self/fd/{self._address}", list(options.items()))

    def call(self, path: str, requests: bytes | Iterator[bytes], headers: Mapping[str, str]) -> Any:
        """grpcio's call, which gives each message of the reply. One message alone is a stream of one."""
        kind = self._channel.unary_stream if isinstance(requests, bytes) else self._channel.stream_stream
        metadata = [(n, v.encode() if n.endswith("-bin") else v) for n, v in headers.items()]
        return kind(path)(requests, metadata=metadata)

    def _accept(self) -> None:
        try:
            while True:
                self._greenlets.spawn(self._pass_on, self._listener.accept()[0])
        except OSError as error:
            self.failure = failure_of(error)

    def _pass_on(self, inner: socket.socket) -> None:
        with inner:
            try:
                with connect(self._network, self._server, alpn="h2") as outer:
                    sending = self._greenlets.spawn(self._send, inner, outer)
                    try:
                        _copy(outer, inner)
                    finally:
                        sending.kill()
                raise Failure("cut short")
            except (OSError, Failure) as error:
                self.failure = error if isinstance(error, Failure) else failure_of(error)

    def _send(self, inner: socket.socket, outer: socket.socket) -> None:
        with suppress(OSError):  # The other direction meets the same end, and says what it was.
            _copy(inner, outer)

    def close(self) -> None:
        self._channel.close()
        self._greenlets.kill()
        self._listener.close()
        os.close(self._address)


def _copy(source: socket.socket, sink: socket.socket) -> None:
    while data := source.recv(2**16):
        sink.sendall(data)
        gevent.sleep(0)
