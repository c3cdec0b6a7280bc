"""Fresh worker processes in milliseconds, forked from one that has imported Locust."""

import os
import select
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from typing import IO, NamedTuple

from testbed.errors import RigError
from testbed.rig.control import Control
from testbed.wire.load import MOST_DESCRIPTORS, Role, Site

_TIME_TO_IMPORT = 120
_TIME_TO_EXIT = 1
_KILLED = -9


class Origin(NamedTuple):
    """Where requests are sent from."""

    namespace: int | None  # A descriptor. None is the rig's own.
    hosts: dict[str, str]  # Addresses by name, which need no look-up.
    resolver: str | None
    authority: str | None = None

    def as_site(self, namespaces: Sequence[int]) -> Site:
        """For a worker that was given these namespaces."""
        position = None if self.namespace is None else namespaces.index(self.namespace)
        return Site(namespace=position, hosts=self.hosts, resolver=self.resolver, authority=self.authority)


def namespaces_of(origins: Iterable[Origin]) -> list[int]:
    return list(dict.fromkeys(origin.namespace for origin in origins if origin.namespace is not None))


class Forked:
    """A worker, as a `Child`'s process. Only its parent, the fork server, can reap it or safely kill it."""

    def __init__(
        self, pid: int, lifeline: socket.socket, stdin: IO[bytes], stdout: IO[bytes], stderr: IO[bytes]
    ) -> None:
        self.pid, self.stdin, self.stdout, self.stderr = pid, stdin, stdout, stderr
        self._lifeline = lifeline
        self._waiting = threading.Lock()
        self._code: int | None = None

    def poll(self) -> int | None:
        """The exit code, once a `wait` has seen it."""
        return self._code

    def wait(self) -> int:
        with self._waiting:
            if self._code is None:
                with self._lifeline:
                    self._code = int(self._lifeline.recv(64) or _KILLED)  # It dies with the server.
            return self._code

    def kill(self) -> None:
        with suppress(OSError):  # It has exited.
            self._lifeline.shutdown(socket.SHUT_WR)


class Workers:
    """The fork server. It keeps nothing of any trial, and ends with all of its workers when the rig does."""

    def __init__(self) -> None:
        """Does not wait for the server's imports; the first `fork` does."""
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the server)
        self._has_forked = False
        self._requests, theirs = _socket_pair()
        self._requests.settimeout(_TIME_TO_IMPORT)
        with theirs:
            command = [sys.executable, "-P", "-m", "testbed.drivers.fork_server"]
            self._server = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=self._errors, stderr=self._errors
            )

    def fork(self, control: Control, role: Role, namespaces: Sequence[int] = ()) -> Forked:
        with ExitStack() as unless_started:
            with ExitStack() as theirs:
                lifeline, far_end = _socket_pair()
                orders, stdin = _pipe()
                stdout, reports = _pipe()
                stderr = tempfile.TemporaryFile()  # noqa: SIM115 (closed by the worker's Child)
                for mine in (lifeline, stdin, stdout, stderr):
                    unless_started.callback(mine.close)
                for given in (far_end, orders, reports):
                    theirs.callback(given.close)
                carrier = theirs.enter_context(_carrying(namespaces))
                self._request(role, [file.fileno() for file in (far_end, orders, reports, stderr, carrier)])
            worker = Forked(self._await_pid(control, lifeline), lifeline, stdin, stdout, stderr)
            unless_started.pop_all()
        return worker

    def _request(self, role: Role, descriptors: list[int]) -> None:
        try:
            socket.send_fds(self._requests, [role.value], descriptors)
        except ConnectionError as error:
            raise self._failure() from error

    def _await_pid(self, control: Control, lifeline: socket.socket) -> int:
        answer = select.poll()
        answer.register(lifeline, select.POLLIN)
        if not control.wait_for(lambda: bool(answer.poll(100)), _TIME_TO_IMPORT, step=0):
            raise RigError(f"the load generator did not start within {_TIME_TO_IMPORT} s")
        if not (pid := lifeline.recv(64)):
            raise self._failure()
        self._has_forked = True
        return int(pid)

    def _failure(self) -> RigError:
        with suppress(subprocess.TimeoutExpired):
            self._server.wait(_TIME_TO_EXIT)
        self._errors.seek(0)
        last = "".join(self._errors.read().decode(errors="replace").strip().splitlines()[-1:])
        return RigError(f"the load generators' fork server stopped (exit {self._server.poll()}): {last}")

    def close(self) -> None:
        self._requests.close()
        with suppress(subprocess.TimeoutExpired):
            self._server.wait(_TIME_TO_EXIT if self._has_forked else 0)
        self._server.kill()  # If it is still importing, or stuck. Its workers die with it.
        self._server.wait(10)
        self._errors.close()


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def _carrying(descriptors: Sequence[int]) -> socket.socket:
    """A socket in which they wait to be received, however many they are."""
    sending, receiving = _socket_pair()
    with sending, ExitStack() as unless_sent:
        unless_sent.enter_context(receiving)
        for start in range(0, len(descriptors), MOST_DESCRIPTORS):
            socket.send_fds(sending, [b"+"], descriptors[start : start + MOST_DESCRIPTORS])
        unless_sent.pop_all()
    return receiving


def _pipe() -> tuple[IO[bytes], IO[bytes]]:
    reading, writing = os.pipe()
    return open(reading, "rb"), open(writing, "wb")
