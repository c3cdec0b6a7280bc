"""The further Compose keys of a service, in the one spelling that `compose/` brings them to."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from testbed.spec.base import Model, Text
from testbed.spec.harder import Harder
from testbed.spec.quantities import ByteCount


def _dns_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}", name):
        raise ValueError(f"{name[:80]!r} is not a host name")
    return name


def _absolute(path: str) -> str:
    if not path.startswith("/"):
        raise ValueError(f"{path[:80]!r} is not an absolute path in the container")
    return path


DnsName = Annotated[Text, AfterValidator(_dns_name)]
ContainerPath = Annotated[str, AfterValidator(_absolute)]


class Ulimit(Model):
    soft: int = Field(ge=-1)
    hard: int = Field(ge=-1)


class ContainerOptions(Model):
    aliases: list[DnsName] = Field([], description="Every other name by which the service is reached")
    expose: list[Annotated[int, Field(ge=1, le=65535)]] = Field([], description="Its TCP ports")
    hostname: DnsName | None = None
    extra_hosts: dict[DnsName, str] = {}
    sysctls: dict[str, Text] = {}
    tmpfs: dict[ContainerPath, str] = Field({}, description="Each path, and its mount options")
    files: dict[ContainerPath, Text] = Field(
        {}, description="Small files to put in the container, as `{PATH: TEXT}`"
    )
    shm_size: Annotated[ByteCount | None, Harder.LOWER] = None
    mem_limit: Annotated[ByteCount | None, Harder.LOWER] = Field(
        None, description="Its own cap, within its site's memory"
    )
    pids_limit: int | None = None
    ulimits: dict[str, Ulimit] = {}
    cap_add: list[str] = []
    cap_drop: list[str] = []
    group_add: list[Text] = []
    security_opt: list[str] = []
    read_only: bool = False
    init: bool = Field(True, description="`false` for an image whose own program must be process 1")
    tty: bool = False
    stdin_open: bool = False
