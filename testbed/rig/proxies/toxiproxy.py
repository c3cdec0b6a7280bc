"""Finds Toxiproxy's server, and starts one of the rig's own before a service."""

import io
import shutil
import subprocess
import tarfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from testbed.errors import RigError
from testbed.rig.control import Control
from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.network.namespace import Namespace
from testbed.rig.owner import LABEL
from testbed.rig.proxies.toxiproxy_client import DEADLINE, ToxiproxyClient

PROGRAM = "toxiproxy-server"
MISSING = (
    f"a `toxic` fault needs Toxiproxy: put {PROGRAM} on the PATH, or pull its official image, "
    "shopify/toxiproxy, as its README says"
)
_LOOK_FOR_START = 0.002  # It says nothing once it listens, so it is asked.
_API_PORTS = (8474, 8475)


def official_image(api: Any) -> str | None:
    """The newest one on the engine, from whichever registry it came."""
    for image in sorted(api.images(), key=lambda image: -image["Created"]):
        if any(
            f"/{tag}".rpartition(":")[0].endswith("/shopify/toxiproxy") for tag in image["RepoTags"] or []
        ):
            return str(image["Id"])
    return None


def find_server(connect: Callable[[], Any], tag: str, scratch: Path) -> str:
    if found := shutil.which(PROGRAM):
        return found
    api = connect()
    if (image := official_image(api)) is None:
        raise RigError(MISSING)
    # The image holds one static program, so that is taken out and run like one from the PATH.
    inside = api.inspect_image(image)["Config"]["Entrypoint"][0]
    container = api.create_container(image, labels={LABEL: tag}, network_disabled=True)
    with tarfile.open(fileobj=io.BytesIO(b"".join(api.get_archive(container, inside)[0]))) as archive:
        program = archive.extractfile(Path(inside).name)
        if program is None:
            raise RigError(f"{inside} in Toxiproxy's image is no program")
        (scratch / PROGRAM).write_bytes(program.read())
    (scratch / PROGRAM).chmod(0o755)
    api.remove_container(container)
    return str(scratch / PROGRAM)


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
