"""A service's further Compose keys, as arguments for the Docker SDK. Each goes over the rig's own."""

from typing import Any

from docker.types import LogConfig

from testbed.spec.container_options import ContainerOptions

NO_LOGS = LogConfig(type="none")  # The rig reads the output as it comes.


def _given(**settings: Any) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value}


def _sysctls(service: ContainerOptions, *, of_network: bool) -> dict[str, str]:
    return {name: value for name, value in service.sysctls.items() if name.startswith("net.") == of_network}


def host_config(service: ContainerOptions) -> dict[str, Any]:
    """For `create_host_config`. It holds `init` only to turn it off: `{"init": True} | host_config(...)`."""
    ulimits = [{"name": name, "soft": to.soft, "hard": to.hard} for name, to in service.ulimits.items()]
    return ({} if service.init else {"init": False}) | _given(
        tmpfs=service.tmpfs,
        shm_size=service.shm_size,
        mem_limit=service.mem_limit,
        memswap_limit=service.mem_limit,
        pids_limit=service.pids_limit,
        ulimits=ulimits,
        cap_add=service.cap_add,
        cap_drop=service.cap_drop,
        group_add=service.group_add,
        # In place of `:z` on each mount: SELinux would also keep it from the files that the rig adds.
        security_opt=[*service.security_opt, "label=disable"],
        read_only=service.read_only,
        sysctls=_sysctls(service, of_network=False),
    )


def container_config(service: ContainerOptions) -> dict[str, Any]:
    """For `create_container`. Without `detach`, the engine would close an open stdin after one client."""
    return _given(tty=service.tty, stdin_open=service.stdin_open, detach=service.stdin_open)


def holder_config(service: ContainerOptions) -> dict[str, Any]:
    """For the holder's `create_host_config`. The holder also takes `service.hostname`, where there is one."""
    return _given(sysctls=_sysctls(service, of_network=True))
