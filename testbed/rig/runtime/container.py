"""A service as a Docker container."""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import docker
from docker.types import Mount

from testbed.errors import RigError, StartError
from testbed.rig.clocks.site_clock import CLOCK_IN_A_CONTAINER
from testbed.rig.container_files import start_of_file
from testbed.rig.engine import ENGINE_ERRORS
from testbed.rig.engine_kinds import is_podman
from testbed.rig.owner import LABEL
from testbed.rig.runtime.holders import Holder
from testbed.rig.runtime.instance import Placement, Provisions
from testbed.rig.runtime.monitors import move_monitors_out
from testbed.rig.runtime.mounts import mounts_for, name_files
from testbed.rig.runtime.options import NO_LOGS, container_config, host_config
from testbed.rig.tls.trust import IN_A_CONTAINER
from testbed.spec.services import Service
from testbed.wire.trials import Image, System

_MOST_EXEC_OUTPUT = 4096
_LARGEST_FILE = 4 * 2**20


def create_container(
    api: Any,
    tag: str,
    name: str,
    service: Service,
    image: Image,
    mounts: list[Mount],
    *,
    role: str,
    hostname: str | None = None,
    **placing: Any,
) -> str:
    """`placing` goes into its host settings. With none, it is on Docker's usual network, with no limits."""
    # As PID 1, a process that crashes under qemu never exits.
    settings = {"init": True, "mounts": mounts, "log_config": NO_LOGS} | host_config(service) | placing
    try:
        container: str = api.create_container(
            image.id,
            service.command,
            platform=image.platform,
            hostname=hostname,
            name=f"{tag}_{role}_{name}",
            entrypoint=[""] if service.entrypoint == [] else service.entrypoint,
            environment={"PYTHONUNBUFFERED": "1"} | service.environment,
            working_dir=service.working_dir,
            user=service.user,
            labels={LABEL: tag},
            healthcheck={"test": ["NONE"]},  # The rig runs the check itself, until it first passes.
            host_config=api.create_host_config(**settings),
            use_config_proxy=not placing,
            **container_config(service),
        )["Id"]
    except docker.errors.APIError as error:
        raise _refusal(name, error) from error
    return container


def start_container(
    api: Any, container: str, name: str, once_attached: Callable[[], None] = lambda: None
) -> Iterator[bytes]:
    try:
        output: Iterator[bytes] = api.attach(container, stream=True)  # Podman sets the container up here.
        once_attached()
        api.start(container)
    except docker.errors.APIError as error:
        raise _refusal(name, error) from error
    return output


def _refusal(name: str, error: Any) -> Exception:
    cause = str(error.explanation)
    theirs = (
        "no command",
        "unable to find user",
        "exec:",
        "executable file",
        "not a directory",
        "oom-killed",
    )
    blamed = StartError if any(words in cause.lower() for words in theirs) else RigError
    return blamed(f"Docker could not start {name}: {cause}")


class Container:
    def __init__(self, placement: Placement, system: System, provisions: Provisions, holder: Holder) -> None:
        api, storage = provisions.api, provisions.storage
        self._api, self._name = api, placement.name
        self._free_monitors = partial(move_monitors_out, placement.group, holder.pid)
        image, site = system.images[self._name], placement.host.site
        config = api.inspect_image(image.id)["Config"] or {}
        self.health_test: list[str] = (config.get("Healthcheck") or {}).get("Test") or []
        declared = [int(p[:-4]) for p in config.get("ExposedPorts") or {} if p.endswith("/tcp")]
        self.exposed_ports = list(dict.fromkeys(placement.service.expose + declared))
        mounts = mounts_for(
            api, system, self._name, partial(storage.volume, site), provisions.files, provisions.scratch
        )
        names = name_files(placement.service, holder.hostname, provisions.scratch / f"names-{self._name}")
        mounts += [file for file in names if all(file["Target"] != mount["Target"] for mount in mounts)]
        mounts += [Mount(path, str(view), "bind", True) for path, view in placement.views.items()]
        limit = min(filter(None, (placement.service.mem_limit, placement.memory_ceiling)), default=None)
        environment = placement.environment
        in_image = {name: value for name, _, value in (v.partition("=") for v in config.get("Env") or [])}
        if trust := provisions.trust_for(placement, in_image):
            mounts.append(Mount(IN_A_CONTAINER, str(trust.folder), "bind", True))
            environment = environment | trust.variables(IN_A_CONTAINER)
        if clock := provisions.clock_for(placement):
            mounts.append(Mount(CLOCK_IN_A_CONTAINER, str(clock.folder), "bind", True))
            arch = system.images[self._name].arch
            environment = environment | clock.variables(arch, CLOCK_IN_A_CONTAINER, in_image | environment)
        self._id = create_container(
            api,
            provisions.tag,
            self._name,
            placement.service.model_copy(update={"environment": environment, "mem_limit": limit}),
            image,
            mounts,
            role="run",
            hostname=holder.hostname if is_podman(api) else None,  # Docker gives it the holder's.
            network_mode=f"container:{holder.id}",
            cgroup_parent=placement.group.docker_parent,
            **storage.container_limits(site),
        )
        if trust:
            trust.write(self._read)

    def _read(self, path: str) -> bytes:
        """A small file, or nothing."""
        content = start_of_file(self._api, self._id, path, _LARGEST_FILE + 1)
        return content if len(content) <= _LARGEST_FILE else b""

    def start(self) -> Iterator[bytes]:
        return start_container(self._api, self._id, self._name, self._free_monitors)

    def wait(self) -> int:
        return int(self._api.wait(self._id, timeout=None)["StatusCode"])

    def execute(self, command: list[str], seconds: float) -> tuple[int | None, str]:
        result: list[tuple[int | None, str]] = []

        def run() -> None:
            try:
                execution, output = self._api.exec_create(self._id, command), b""
                chunks = self._api.exec_start(execution, stream=True)
                self._free_monitors()
                for chunk in chunks:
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
