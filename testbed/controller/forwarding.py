"""Ports on this machine's loopback that lead to those of an engine's host elsewhere."""

import socket
import subprocess
import tempfile
import threading
from contextlib import suppress

from testbed.errors import InputError, RigError
from testbed.rig.proxies import tunnel
from testbed.syscalls import OWN_SESSION

_TIME_TO_START, _TIME_TO_END = 180, 30


class Forwarding:
    def __init__(self, python: list[str]) -> None:
        """`python` starts Python on that host's network. It ends when its input closes, as the rig does."""
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the process)
        self._process = subprocess.Popen(
            [*python, "-m", tunnel.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            **OWN_SESSION,
        )
        assert self._process.stdout is not None and self._process.stdin is not None
        self._tunnel = tunnel.Tunnel(self._process.stdout, self._process.stdin)
        self._thread = threading.Thread(target=self._tunnel.run, daemon=True)
        self._thread.start()

    def open(self, listen: int, far_port: int) -> int:
        """The port that it listens on, which is a free one if `listen` is 0."""
        if not self._tunnel.settled.wait(_TIME_TO_START) or self._tunnel.has_ended:
            self._errors.seek(0)
            said = self._errors.read().decode(errors="replace").strip().splitlines()
            raise RigError(f"no way in to the engine's host: {said[-1] if said else 'it does not answer'}")
        try:
            listener = socket.create_server(("127.0.0.1", listen))
        except OSError as error:
            raise InputError(f"cannot listen on 127.0.0.1:{listen}: {error.strerror}") from error
        port: int = listener.getsockname()[1]
        self._tunnel.forward(listener, far_port)
        return port

    def close(self) -> None:
        process = self._process
        assert process.stdout is not None and process.stdin is not None
        # Closing waits for a write that is under way, which a dead connection never finishes.
        deadline = threading.Timer(_TIME_TO_END, process.kill)
        deadline.start()
        try:
            with suppress(OSError):
                process.stdin.close()
            process.wait(2 * _TIME_TO_END)
        finally:
            deadline.cancel()
        self._thread.join(_TIME_TO_END)
        if self._tunnel.has_ended:
            process.stdout.close()
        self._errors.close()
