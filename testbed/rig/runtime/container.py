"""A service as a Docker container."""

import io
import tarfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import docker
from docker.types import Mount

from testbed.errors import RigError, StartError
from testbed.rig.clocks.site_clock import CLOCK_IN_A_CONTAINER
from testbed.rig.engine import ENGINE_ERRORS
from testbed.rig.owner import LABEL
from testbed.rig.runtime.instance import Placement, Provisions
from testbed.rig.runtime.mounts import mounts_for
from testbed.rig.runtime.options import NO_LOGS, container_config, host_config
from testbed.rig.tls.trust import IN_A_CONTAINER
from testbed.spec.services import Service
from testbed.wire.trials import System

_MOST_EXEC_OUTPUT = 4096
_PLAIN_FILE, _LARGEST_FILE = 0o777, 4 * 2**20  # Go keeps a file's kind in the high bits of its mode.


def create_container(
    api: Any,
    tag: str,
    name: str,
    service: Service,
    image: str,
    mounts: list[Mount],
    *,
    role: str,
    **placing: Any,
) -> str:
    """`placing` goes into its host settings. With none, it is on Docker's usual network, with no limits."""
    # As PID 1, a process that crashes under qemu never exits.
    settings = {"init": True, "mounts": mounts, "log_config": NO_LOGS} | host_config(service) | placing
    try:
        container: str = api.create_container(
            image,
            service.command,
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


def start_container(api: Any, container: str, name: str) -> Iterator[bytes]:
    output: Iterator[bytes] = api.attach(container, stream=True)
    try:
        api.start(container)
    except docker.errors.APIError as error:
        raise _refusal(name, error) from error
    return output


def _refusal(name: str, error: Any) -> Exception:
    cause = str(error.explanation)
    theirs = ("no command specified", "unable to find user", "exec:", "not a directory", "oom-killed")
    blamed = StartError if any(words in cause.lower() for words in theirs) else RigError
    return blamed(f"Docker could not start {name}: {cause}")


class Container:
    def __init__(self, placement: Placement, system: System, provisions: Provisions, holder: str) -> None:
        api, storage = provisions.api, provisions.storage
        self._api, self._name = api, placement.name
        image, site = system.images[self._name].id, placement.host.site
        config = api.inspect_image(image)["Config"] or {}
        self.health_test: list[str] = (config.get("Healthcheck") or {}).get("Test") or []
        declared = [int(p[:-4]) for p in config.get("ExposedPorts") or {} if p.endswith("/tcp")]
        self.exposed_ports = list(dict.fromkeys(placement.service.expose + declared))
        mounts = mounts_for(
            api, system, self._name, partial(storage.volume, site), provisions.files, provisions.scratch
        )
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
            network_mode=f"container:{holder}",
            cgroup_parent=placement.group.docker_parent,
            **storage.container_limits(site),
        )
        if trust:
            trust.write(self._read)

    def _read(self, path: str) -> bytes:
        """A small file, or nothing. The container need not have started."""
        with suppress(docker.errors.APIError):
            chunks, about = self._api.get_archive(self._id, path)
            if about["linkTarget"]:  # The engine has followed it to its end.
                chunks, about = self._api.get_archive(self._id, about["linkTarget"])
            if about["mode"] <= _PLAIN_FILE and about["size"] <= _LARGEST_FILE:
                with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
                    return (archive.extractfile(archive.getmembers()[0]) or io.BytesIO()).read()
        return b""

    def start(self) -> Iterator[bytes]:
        return start_container(self._api, self._id, self._name)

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
