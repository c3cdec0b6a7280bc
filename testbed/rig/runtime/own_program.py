"""Services that are the testbed's own programs, and so may add events to the history."""

import json
import subprocess
import sys
from collections.abc import Iterator
from typing import cast

from testbed.rig.control import Control
from testbed.rig.runtime.instance import Placement, Provisions
from testbed.rig.runtime.process import LocalProcess
from testbed.spec.builtin import BUILTIN_PORT, OLLAMA_PORT
from testbed.wire.stand_ins import EVENT_MARK, Settings, Simulation
from testbed.wire.trials import System


class OwnProgram(LocalProcess):
    def __init__(
        self, control: Control, placement: Placement, system: System, provisions: Provisions
    ) -> None:
        super().__init__(placement, system, provisions)
        self._control = control

    def _output(self, process: subprocess.Popen[bytes]) -> Iterator[bytes]:
        assert process.stdout is not None
        with process.stdout:
            for line in process.stdout:
                if not line.startswith(EVENT_MARK):
                    yield line
                elif line.endswith(b"\n"):  # Otherwise it was killed while writing.
                    self._control.emit(json.loads(line[1:]) | {"t": self._control.now()})


class StandIn(OwnProgram):
    def __init__(
        self, control: Control, placement: Placement, system: System, provisions: Provisions
    ) -> None:
        super().__init__(control, placement, system, provisions)
        name = system.copies.get(placement.name, placement.name)
        settings = Settings(
            name=name,
            host="0.0.0.0",
            ports=list(dict.fromkeys([BUILTIN_PORT, OLLAMA_PORT, *system.plain_ports(placement.name)])),
            simulation=cast(Simulation, placement.service.simulation()),
            script=system.scripts.get(name, {}),
        )
        path = provisions.scratch / f"stand-in-{placement.name}.json"
        path.write_text(json.dumps(settings))
        path.chmod(0o444)
        placement.host.namespace.configure({"ipv4.ip_unprivileged_port_start": 0})  # It may run as the user.
        self._command = [
            sys.executable,
            "-P",
            "-m",
            f"testbed.builtin.{placement.service.builtin}",
            str(path),
        ]
