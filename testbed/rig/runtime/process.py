"""A service as a local process, under the same links and budgets as a container."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from testbed.errors import RigError
from testbed.rig.engine import arch_name
from testbed.rig.hardware.views.files import write_views
from testbed.rig.network.resolver import RESOLV_CONF
from testbed.rig.runtime.enter import Entry
from testbed.rig.runtime.instance import Placement, Provisions
from testbed.wire.trials import System

_NAME_FILES = {
    "/etc/resolv.conf": RESOLV_CONF,
    # systemd-resolved would otherwise answer from the host's network, over a Unix socket.
    "/etc/nsswitch.conf": "passwd: files systemd\ngroup: files systemd\nhosts: files dns\n",
    "/var/run/nscd/socket": "",  # So would nscd, which glibc asks first.
}
_PLACING_DEADLINE = 60


class LocalProcess:
    def __init__(self, placement: Placement, system: System, provisions: Provisions) -> None:
        self.health_test: list[str] = []
        self.exposed_ports: list[int] = []
        self._placement = placement
        self._command = [*(placement.service.entrypoint or []), *(placement.service.command or [])]
        self._folder = str(Path(system.folder, placement.service.working_dir or "."))
        hosts = f"127.0.0.1 localhost\n::1 localhost\n{placement.host.address} {os.uname().nodename}\n"
        names = write_views(
            provisions.scratch / f"names-{placement.name}", _NAME_FILES | {"/etc/hosts": hosts}
        )
        views = {target: str(view) for target, view in (names | placement.views).items()}
        self._mounts = provisions.files.mounts_in_place() | views
        self._environment = placement.environment
        if trust := provisions.trust_for(placement, os.environ):
            trust.write(self._read)
            self._environment = self._environment | trust.variables(str(trust.folder))
        if clock := provisions.clock_for(placement):
            arch, own = arch_name(os.uname().machine), os.environ | self._environment
            self._environment = self._environment | clock.variables(arch, str(clock.folder), own)

    def _read(self, path: str) -> bytes:
        found = Path(self._folder, path)
        with suppress(OSError):
            return found.read_bytes() if found.is_file() else b""
        return b""

    def _launch(self, command: list[str], output: int | IO[bytes]) -> subprocess.Popen[bytes]:
        placement = self._placement
        namespace = placement.host.namespace.descriptor
        # Nothing outside the run can be reached, a proxy included.
        inherited = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        order: Entry = {
            "namespace": namespace,
            "mounts": self._mounts,
            "cgroups": [str(folder) for folder in placement.group.folders()],
            "folder": self._folder,
            "command": command,
            "environment": inherited | {"PYTHONUNBUFFERED": "1"} | self._environment,
        }
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "testbed.rig.runtime.enter"],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            pass_fds=[namespace],
            start_new_session=True,
        )
        assert process.stdin is not None
        with process.stdin:
            process.stdin.write(json.dumps(order).encode())
        return process

    def start(self) -> Iterator[bytes]:
        process = self._launch(self._command, subprocess.PIPE)
        self._process = process
        # Until it is in its cgroup, neither a fault nor the teardown could reach it.
        deadline = time.monotonic() + _PLACING_DEADLINE
        while process.poll() is None and process.pid not in self._placement.group.processes():
            if time.monotonic() > deadline:
                process.kill()
                raise RigError(f"{self._placement.name} did not enter its cgroup")
            time.sleep(0.005)
        return self._output(process)

    def _output(self, process: subprocess.Popen[bytes]) -> Iterator[bytes]:
        assert process.stdout is not None
        with process.stdout:
            while chunk := os.read(process.stdout.fileno(), 65536):
                yield chunk

    def wait(self) -> int:
        code = self._process.wait()
        self._placement.group.kill()  # As in a container, its children go with it.
        return 128 - code if code < 0 else code

    def execute(self, command: list[str], seconds: float) -> tuple[int | None, str]:
        with tempfile.TemporaryFile() as output:
            process = self._launch(command, output)
            try:
                code: int | None = process.wait(seconds)
            except subprocess.TimeoutExpired:
                process.kill()
                code = None
            output.seek(max(0, os.fstat(output.fileno()).st_size - 4096))
            return code, output.read().decode(errors="replace")
