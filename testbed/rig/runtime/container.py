"""A service as a Docker container."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import docker
from docker.types import LogConfig, Mount

from testbed.errors import RigError, StartError
from testbed.rig.engine import ENGINE_ERRORS
from testbed.rig.network.namespace import Namespace
from testbed.rig.network.resolver import ADDRESS
from testbed.rig.owner import LABEL
from testbed.rig.runtime.holder import IMAGE
from testbed.rig.runtime.instance import Placement
from testbed.rig.storage.sites import Storage
from testbed.scenario.services import Volume

_MOST_EXEC_OUTPUT = 4096
_NO_LOGS = LogConfig(type="none")  # The rig reads the output as it comes.


def start_holder(api: Any, tag: str, service: str) -> tuple[str, Namespace]:
    settings = api.create_host_config(
        network_mode="none", dns=[ADDRESS], dns_search=["."], log_config=_NO_LOGS
    )
    holder = api.create_container(
        IMAGE,
        ["/hold"],
        name=f"{tag}_net_{service}",
        hostname=service,
        labels={LABEL: tag},
        host_config=settings,
    )["Id"]
    api.start(holder)
    pid = api.inspect_container(holder)["State"]["Pid"]
    with suppress(OSError), open(f"/proc/{pid}/cgroup") as groups:
        if holder in groups.read():
            return holder, Namespace.of_process(pid)
    raise RigError(
        "the Docker engine's processes are not visible from here; run testbed on the engine's host"
    )


class Container:
    def __init__(
        self, api: Any, tag: str, placement: Placement, image: str, holder: str, storage: Storage
    ) -> None:
        self._api, self._storage, self._name = api, storage, placement.name
        service = placement.service
        config = api.inspect_image(image)["Config"] or {}
        self.health_test: list[str] = (config.get("Healthcheck") or {}).get("Test") or []
        self.exposed_ports = [int(p[:-4]) for p in config.get("ExposedPorts") or {} if p.endswith("/tcp")]
        mounts = [
            self._mount(placement, number, volume)
            for number, volume in enumerate(storage.volumes_of(self._name))
        ]
        mounts += [
            Mount(target, str(view), "bind", read_only=True) for target, view in placement.views.items()
        ]
        settings = api.create_host_config(
            network_mode=f"container:{holder}",
            cgroup_parent=placement.group.docker_parent,
            mounts=mounts,
            # As PID 1, a process that crashes under qemu never exits.
            init=True,
            log_config=_NO_LOGS,
            **storage.container_limits(placement.host.site),
        )
        try:
            self._id = api.create_container(
                image,
                service.command,
                name=f"{tag}_run_{placement.name}",
                entrypoint=[""] if service.entrypoint == [] else service.entrypoint,
                environment={"PYTHONUNBUFFERED": "1"} | placement.environment,
                working_dir=service.working_dir,
                user=service.user,
                labels={LABEL: tag},
                healthcheck={"test": ["NONE"]},  # The rig runs the check itself, until it first passes.
                host_config=settings,
                use_config_proxy=False,
            )["Id"]
        except docker.errors.APIError as error:
            raise self._refusal(error) from error

    def _mount(self, placement: Placement, number: int, volume: Volume) -> Any:
        source = volume.source
        if volume.type == "volume":
            source = self._storage.volume(placement.host.site, source or f"{placement.name}.{number}")
        return Mount(volume.target, source, volume.type, read_only=volume.read_only)

    def _refusal(self, error: Any) -> Exception:
        cause = str(error.explanation)
        theirs = ("no command specified", "unable to find user", "exec:", "not a directory", "oom-killed")
        blamed = StartError if any(words in cause.lower() for words in theirs) else RigError
        return blamed(f"Docker could not start {self._name}: {cause}")

    def start(self) -> Iterator[bytes]:
        output: Iterator[bytes] = self._api.attach(self._id, stream=True)
        try:
            self._api.start(self._id)
        except docker.errors.APIError as error:
            raise self._refusal(error) from error
        return output

    def wait(self) -> int:
        return int(self._api.wait(self._id, timeout=None)["StatusCode"])

    def execute(self, command: list[str], seconds: float) -> tuple[int | None, str]:
        result: list[tuple[int | None, str]] = []

        def run() -> None:
            try:
                execution, output = self._api.exec_create(self._id, command), b""
                for chunk in self._api.exec_start(execution, stream=True):
                    output = (output + chunk)[-_MOST_EXEC_OUTPUT:]
                result.append(
                    (self._api.exec_inspect(execution)["ExitCode"], output.decode(errors="replace"))
                )
            except ENGINE_ERRORS as error:
                result.append((126, str(getattr(error, "explanation", error))))

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        thread.join(seconds)
        return result[0] if result else (None, "")
