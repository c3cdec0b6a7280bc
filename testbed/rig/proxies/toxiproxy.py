"""A Toxiproxy server of the rig's own, and the calls to it.

toxiproxy-python is not used: its calls have no deadline, and it reports success on an HTTP 500.
"""

import io
import shutil
import subprocess
import tarfile
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any

import requests

from testbed.errors import RigError
from testbed.faults.toxic import Toxic
from testbed.rig.control import Control
from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.network.namespace import Namespace
from testbed.rig.owner import LABEL

PROGRAM = "toxiproxy-server"
MISSING = (
    f"a `toxic` fault needs Toxiproxy: put {PROGRAM} on the PATH, or pull its official image, "
    "shopify/toxiproxy, as its README says"
)
_PROXY = "service"
_DEADLINE = 10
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


class ToxiproxyApi:
    def __init__(self, port: int, inside: Callable[[], AbstractContextManager[object]] = nullcontext) -> None:
        self._url, self._inside = f"http://127.0.0.1:{port}", inside

    def _call(self, method: str, path: str, body: object = None) -> Any:
        try:
            with self._inside(), requests.Session() as session:
                session.trust_env = False
                reply = session.request(method, self._url + path, json=body, timeout=_DEADLINE)
            if not reply.ok:
                raise RigError(f"Toxiproxy refused {method} {path}: {reply.text.strip()[:300]}")
            return reply.json() if reply.content else None
        except requests.RequestException as error:
            raise RigError(f"Toxiproxy did not answer {method} {path} ({type(error).__name__})") from error

    def answers(self) -> bool:
        try:
            self._call("GET", "/proxies")
        except RigError:
            return False
        return True

    def create_proxy(self, listen: str, upstream: str) -> None:
        self._call(
            "POST", "/proxies", {"name": _PROXY, "listen": listen, "upstream": upstream, "enabled": True}
        )

    def _toxics(self) -> dict[str, Any]:
        return {toxic["name"]: toxic for toxic in self._call("GET", f"/proxies/{_PROXY}/toxics")}

    def add(self, name: str, toxic: Toxic) -> None:
        wanted = toxic.model_dump(include={"type", "stream", "toxicity", "attributes"})
        self._call("POST", f"/proxies/{_PROXY}/toxics", wanted | {"name": name})
        held = self._toxics().get(name, {}).get("attributes")
        if held is None or any(held.get(key) != value for key, value in toxic.attributes.items()):
            raise RigError(f"Toxiproxy did not take the {toxic.type} toxic as it was given")

    def remove(self, name: str) -> None:
        self._call("DELETE", f"/proxies/{_PROXY}/toxics/{name}")
        if name in self._toxics():
            raise RigError("Toxiproxy kept a toxic that it was told to remove")


def start_server(
    stack: ExitStack, control: Control, program: str, namespace: Namespace, group: Cgroup, port: int
) -> ToxiproxyApi:
    """`port` is the one that it will proxy. Being in `group`, it is found even after the rig is killed."""
    api_port = next(free for free in _API_PORTS if free != port)
    command = [program, "-host", "127.0.0.1", "-port", str(api_port)]
    with namespace.entered():
        quiet = subprocess.DEVNULL
        server = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
    stack.callback(server.wait, _DEADLINE)
    stack.callback(server.kill)
    (group.folder("freezer") / "cgroup.procs").write_text(str(server.pid))
    api = ToxiproxyApi(api_port, namespace.entered)
    control.wait_for(lambda: server.poll() is not None or api.answers(), _DEADLINE)
    if not api.answers():
        raise RigError(f"{program} did not start (exit code {server.poll()})")
    return api
