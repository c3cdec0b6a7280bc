"""Starts many rigs on this host from one process that has done the imports, which take seconds for each."""

import os
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from typing import IO

from testbed.controller.placement import Mode, python_command
from testbed.errors import RigError
from testbed.wire.orders import FORKING

_DEADLINE = 120


class ForkedRig:
    """As much of a `Popen` as a `Rig` uses. It says its pid on the lifeline, which ends when it does."""

    def __init__(self, stdin: IO[bytes], stdout: IO[bytes], lifeline: socket.socket) -> None:
        self.stdin, self.stdout, self._lifeline = stdin, stdout, lifeline
        self._pid: int | None = None
        self._has_exited = False

    def wait(self, timeout: float) -> None:
        try:
            while not self._has_exited:
                self._lifeline.settimeout(timeout)
                said = self._lifeline.recv(64)
                self._pid, self._has_exited = int(said) if said else None, not said
        except TimeoutError:
            raise subprocess.TimeoutExpired("rig", timeout) from None
        except OSError:  # Another thread saw the end, and closed it.
            self._has_exited = True
        self._lifeline.close()

    def kill(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.wait(0.1)
        if self._pid is not None:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)


class RigForker:
    """Its process ends when this one does. A rig ends with its own input, like any other."""

    def __init__(self, run_id: str) -> None:
        self._requests, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._requests.settimeout(_DEADLINE)
        with theirs:
            self._process = subprocess.Popen(
                [*python_command(Mode.PROCESS, run_id), "-m", "testbed.rig", run_id, FORKING],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )

    def fork(self, errors: IO[bytes]) -> ForkedRig:
        with ExitStack() as theirs:
            (orders, stdin), (stdout, answers) = os.pipe(), os.pipe()
            lifeline, far_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            given = [orders, answers, os.dup(errors.fileno()), far_end.detach()]
            for descriptor in given:
                theirs.callback(os.close, descriptor)
            rig = ForkedRig(open(stdin, "wb", 0), open(stdout, "rb", 0), lifeline)  # noqa: SIM115 (its Rig's)
            try:
                socket.send_fds(self._requests, [b"+"], given)
            except OSError as error:
                raise RigError(
                    f"the process that starts rigs is gone (exit {self._process.poll()})"
                ) from error
        return rig

    def close(self) -> None:
        self._requests.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(10)
        self._process.kill()
        self._process.wait(10)
