"""An `external` service: a relay that listens inside the run, and connects from the host's own network."""

import json
import subprocess
import sys
from collections.abc import Iterator

from testbed.rig.control import Control
from testbed.rig.runtime.instance import Placement, Provisions
from testbed.rig.runtime.own_program import OwnProgram
from testbed.spec.external import RELAY_PORT, endpoint_of
from testbed.wire.proxies import RelayOut
from testbed.wire.trials import System


class ExternalRelay(OwnProgram):
    def __init__(
        self, control: Control, placement: Placement, system: System, provisions: Provisions
    ) -> None:
        super().__init__(control, placement, system, provisions)
        endpoint = endpoint_of(str(placement.service.external))
        used = system.ports[placement.name]
        self.exposed_ports = list(
            dict.fromkeys([*used, *([RELAY_PORT] if endpoint.scheme else []), endpoint.port])
        )
        self._order: RelayOut = {
            "namespace": placement.host.namespace.descriptor,
            "ports": self.exposed_ports,
            "host": endpoint.host,
            "port": endpoint.port,
            "tls": endpoint.scheme == "https",
        }
        if endpoint.scheme:
            self._order["readdress"] = {"authority": endpoint.authority, "prefix": endpoint.prefix}
        module = f"testbed.rig.proxies.{'recorder' if placement.service.record else 'relay'}"
        name = system.copies.get(placement.name, placement.name)
        self._command = [sys.executable, "-P", "-m", module, json.dumps(self._order), name]

    def start(self) -> Iterator[bytes]:
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[self._order["namespace"]],
        )
        # So that faults and the teardown reach it.
        (self._placement.group.folder("freezer") / "cgroup.procs").write_text(str(self._process.pid))
        return self._output(self._process)
