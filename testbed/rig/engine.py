"""The connection to a Docker engine."""

import os
from typing import Any

import docker
import requests

from testbed.errors import RigError

ENGINE_ERRORS = (docker.errors.DockerException, requests.RequestException)
_ARCHES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "armv7", "arm": "armv7"}


def arch_name(machine: str) -> str:
    return _ARCHES.get(machine, machine)


def connect() -> Any:
    """A low-level client for the engine that the `docker` command would use."""
    try:
        options = docker.utils.kwargs_from_env()
        if not options:
            context = docker.ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT"))
            if context is None:
                raise RigError("the Docker context in use does not exist; see `docker context ls`")
            options = {"base_url": context.Host, "tls": context.TLSConfig or False}
        return docker.APIClient(version="auto", timeout=120, max_pool_size=64, use_ssh_client=True, **options)
    except ENGINE_ERRORS as error:
        if "Permission denied" in str(error):
            raise RigError(
                "you may not use the Docker engine: join the `docker` group, or use sudo"
            ) from error
        raise RigError(
            "no Docker engine answers: start one, or run the services' commands with `--runtime process`"
        ) from error


def explain(error: Exception) -> str:
    if isinstance(error, docker.errors.APIError):
        return str(error.explanation)
    return f"the Docker engine went away ({type(error).__name__})"
