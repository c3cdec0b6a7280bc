"""The connection to a Docker engine."""

import os
import re
import shutil
import sys
from typing import Any, NamedTuple

import docker
import requests

from testbed.errors import RigError
from testbed.rig.engine_over_ssh import SshFailed, client_over_ssh

ENGINE_ERRORS = (docker.errors.DockerException, requests.RequestException)
PODMAN_SOCKET = "/run/podman/podman.sock"
USE_ROOTFUL_PODMAN = (
    "run `sudo systemctl enable --now podman.socket`, and then testbed under sudo"
    if sys.platform == "linux"
    else "run `podman machine set --rootful`, and start the machine again"
)
_DEADLINE = 120
_ARCHES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "armv7", "arm": "armv7"}


def arch_name(machine: str) -> str:
    return _ARCHES.get(machine, machine)


class NoEngine(RigError):
    """Nobody named an engine, and none can be used where Docker usually listens. A job may do without."""


class Address(NamedTuple):
    url: str
    tls: Any
    named_by: str | None  # None: it is only where Docker usually listens.

    def __str__(self) -> str:
        return re.sub(r"(://[^:@/]*):.*@", r"\1@", self.url)  # With no password.


def engine_address() -> Address:
    """The one that the `docker` command would use."""
    try:
        if os.environ.get("DOCKER_HOST"):
            options = docker.utils.kwargs_from_env()
            return Address(options["base_url"], options.get("tls", False), "DOCKER_HOST")
        name = os.environ.get("DOCKER_CONTEXT") or docker.context.config.get_current_context_name()
        context = docker.ContextAPI.get_context(name)
    except Exception as error:  # The SDK raises a bare Exception for a damaged context.
        raise RigError(f"Docker's settings cannot be read: {error}") from error
    if context is None:
        raise RigError(f"the Docker context {name} does not exist; see `docker context ls`")
    named_by = None if context.name == "default" else f"the Docker context {name}"
    is_absent = context.Host.startswith("unix://") and not os.path.exists(
        context.Host.removeprefix("unix://")
    )
    if named_by is None and is_absent and os.path.exists(PODMAN_SOCKET):
        return Address(f"unix://{PODMAN_SOCKET}", False, None)
    return Address(context.Host, context.TLSConfig or False, named_by)


def connect() -> Any:
    """A low-level client for that engine."""
    address = engine_address()
    try:
        if address.url.startswith("ssh://"):
            return client_over_ssh(address.url, _DEADLINE)
        return docker.APIClient(address.url, "auto", _DEADLINE, address.tls, max_pool_size=64)
    except (*ENGINE_ERRORS, ValueError, LookupError) as error:
        raise _unanswered(address, error) from error


def _unanswered(address: Address, error: BaseException) -> RigError:
    while not isinstance(error, SshFailed) and (earlier := error.__cause__ or error.__context__):
        error = earlier
    where = f" at {address}, which {address.named_by} names" if address.named_by else ""
    kind = RigError if address.named_by else NoEngine
    if isinstance(error, PermissionError):
        return kind(f"you may not use the Docker engine{where}: join the `docker` group, or use sudo")
    if address.named_by is None and shutil.which("podman"):
        cause = f"for Podman, {USE_ROOTFUL_PODMAN}"
    elif address.named_by is None:
        cause = "start one, or run the services' commands with `--runtime process`"
    else:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())[:300]
    return kind(f"no Docker engine answers{where}: {cause.replace(address.url, str(address))}")


def explain(error: Exception) -> str:
    if isinstance(error, docker.errors.APIError):
        return str(error.explanation)
    return f"the Docker engine went away ({error if isinstance(error, SshFailed) else type(error).__name__})"
