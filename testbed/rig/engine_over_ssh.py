"""Reaches an `ssh://` engine as the `docker` command does: through the system's ssh, with its configuration.

The SDK's own transport needs paramiko even to call ssh, sets port 22 over the user's, and has no deadline.
"""

import os
import socket
import subprocess
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from shlex import quote
from typing import IO, Any
from urllib.parse import unquote, urlsplit

import docker
import requests
import urllib3

from testbed.syscalls import OWN_SESSION

_BLOCK = 2**16
_TIME_TO_EXIT = 10
# Nobody could answer a prompt, since the rig's own ssh has no terminal.
_OPTIONS = ("-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=30")


class SshFailed(requests.ConnectionError):
    """Its message is the last that ssh, or the command on the far side, printed."""


def ssh_command(url: str) -> list[str]:
    """Raises ValueError."""
    parts = urlsplit(url)
    if not parts.hostname or parts.password is not None or parts.query or parts.fragment:
        raise ValueError("write it as ssh://USER@HOST:PORT, and log in with a key")
    login = ["-l", unquote(parts.username)] if parts.username else []
    port = ["-p", str(parts.port)] if parts.port else []
    engine = [quote(f"--host=unix://{parts.path}")] if parts.path.strip("/") else []
    far_side = " ".join(["docker", *engine, "system", "dial-stdio"])
    return ["ssh", *_OPTIONS, *login, *port, "--", parts.hostname, far_side]


def _dial(command: list[str], complain: Callable[[str], None]) -> socket.socket:
    """A socket that leads to the command's input and output. The command ends when either side closes."""
    errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed when the command has ended)
    try:
        ssh = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, **OWN_SESSION
        )
    except OSError as error:
        errors.close()
        complain(f"ssh cannot be run ({error.strerror}); install OpenSSH's client")
        raise
    near, far = socket.socketpair()  # A pipe could have no deadline on Windows.

    def send(pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            while data := far.recv(_BLOCK):
                pipe.write(data)
                pipe.flush()
        with suppress(subprocess.TimeoutExpired):
            ssh.wait(_TIME_TO_EXIT)
        ssh.kill()

    def receive(pipe: IO[bytes]) -> None:
        with far, errors, pipe, suppress(OSError, subprocess.TimeoutExpired):
            while data := os.read(pipe.fileno(), _BLOCK):
                far.sendall(data)
            try:
                if ssh.wait(_TIME_TO_EXIT):
                    errors.seek(0)
                    said = errors.read().decode(errors="replace").strip().splitlines()
                    complain(said[-1].strip() if said else f"ssh ended with code {ssh.returncode}")
            finally:
                far.shutdown(socket.SHUT_RDWR)

    for pump, pipe in ((send, ssh.stdin), (receive, ssh.stdout)):
        threading.Thread(target=pump, args=[pipe], daemon=True).start()
    return near


class _Transport(requests.adapters.HTTPAdapter):
    def __init__(self, command: list[str]) -> None:
        super().__init__()
        complaints = self._complaints = list[str]()

        class Connection(urllib3.connection.HTTPConnection):
            def connect(self) -> None:
                self.sock = _dial(command, complaints.append)

        self._pool = urllib3.HTTPConnectionPool("ssh", maxsize=4)
        self._pool.ConnectionCls = Connection

    def get_connection_with_tls_context(self, *_: Any, **__: Any) -> urllib3.HTTPConnectionPool:
        return self._pool

    def request_url(self, request: requests.PreparedRequest, proxies: object) -> str:
        return request.path_url

    def send(self, *arguments: Any, **options: Any) -> requests.Response:
        self._complaints.clear()
        try:
            return super().send(*arguments, **options)
        except requests.ConnectionError:
            if self._complaints:
                raise SshFailed(self._complaints[-1]) from None
            raise


@cache
def _transport(url: str) -> _Transport:
    """Shared, since each login takes a board a second."""
    return _Transport(ssh_command(url))


def client_over_ssh(url: str, timeout: int) -> Any:
    def speaking(version: str) -> Any:
        # Given its version, a client opens nothing before it is used, so this socket is never looked for.
        api = docker.APIClient("unix:///ssh", version, timeout)
        api.mount("http+docker://", _transport(url))
        return api

    return speaking(speaking(docker.constants.DEFAULT_DOCKER_API_VERSION).version(False)["ApiVersion"])
