"""Starts a Toxiproxy server of the rig's own before a service."""

import subprocess
from contextlib import ExitStack

from testbed.errors import RigError
from testbed.rig.control import Control
from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.network.namespace import Namespace
from testbed.rig.proxies.toxiproxy_client import DEADLINE, ToxiproxyClient

_LOOK_FOR_START = 0.002  # It says nothing once it listens, so it is asked.
_API_PORTS = (8474, 8475)


def start_server(
    stack: ExitStack, control: Control, program: str, namespace: Namespace, group: Cgroup, port: int
) -> ToxiproxyClient:
    """`port` is the one that it will proxy. Being in `group`, it is found even after the rig is killed."""
    api_port = next(free for free in _API_PORTS if free != port)
    command = [program, "-host", "127.0.0.1", "-port", str(api_port)]
    with namespace.entered():
        quiet = subprocess.DEVNULL
        server = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
    stack.callback(server.wait, DEADLINE)
    stack.callback(server.kill)
    (group.folder("freezer") / "cgroup.procs").write_text(str(server.pid))
    client = ToxiproxyClient(api_port, namespace.entered)
    control.wait_for(lambda: server.poll() is not None or client.answers(), DEADLINE, _LOOK_FOR_START)
    if not client.answers():
        raise RigError(f"{program} did not start (exit code {server.poll()})")
    return client
