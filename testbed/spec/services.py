"""Services, in Compose's words."""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from testbed.spec.base import ExistingPath, Model, Name, Problem, Text, absolute, as_list, is_resolved
from testbed.spec.builtin import BUILTIN_PORT, StandInKeys
from testbed.spec.container_options import ContainerOptions
from testbed.spec.external import External, endpoint_of
from testbed.spec.harder import Harder
from testbed.spec.quantities import Duration, PositiveDuration
from testbed.spec.work import Work

Port = Annotated[int, Field(ge=1, le=65535)]
_ON_A_DRIVE = re.compile(r"[A-Za-z]:(\\|/.*:/)")


def _words(value: object) -> object:
    return shlex.split(value) if isinstance(value, str) else value


def _pairs(value: object) -> object:
    """Compose's two spellings of variables. A name with no value takes the caller's, if there is one."""
    if isinstance(value, list):
        parts = (str(item).partition("=") for item in value)
        value = {name: text if equals else None for name, equals, text in parts}
    if not isinstance(value, dict):
        return value
    values = {name: os.environ.get(name) if text is None else text for name, text in value.items()}
    return {name: text for name, text in values.items() if text is not None}


Command = Annotated[list[Text], BeforeValidator(_words, json_schema_input_type=str | list[Text])]
Pairs = Annotated[
    dict[str, Text], BeforeValidator(_pairs, json_schema_input_type=list[str] | dict[str, Text | None])
]


class Build(Model):
    context: ExistingPath = Field(".", validate_default=True)
    dockerfile: str | None = None
    args: Pairs = {}
    target: str | None = None


class Volume(Model):
    """A bind mount, or a volume that lasts for one condition and starts empty."""

    type: Literal["bind", "volume"] = "volume"
    source: str | None = None
    target: str = Field(pattern="^/")
    read_only: bool = False

    @field_validator("source")
    @classmethod
    def _find_bound_path(cls, source: str | None, info: ValidationInfo) -> str | None:
        if source is None or info.data.get("type") != "bind" or is_resolved(info):
            return source
        path = absolute(source, info)
        if not Path(path).exists():
            raise ValueError(f"{path} does not exist (paths are relative to the scenario file)")
        return path


def short_volume(text: str) -> dict[str, Any]:
    """Compose's SOURCE:TARGET:OPTIONS. `c:/data` is a volume named c, and `c:/data:/data` is on a drive."""
    if ":" not in text:
        return {"target": text}
    drive = text[:2] if _ON_A_DRIVE.match(text) else ""
    if drive and os.name != "nt":
        raise Problem("a Windows drive cannot be mounted here; write it relative to this file, as in ./data")
    source, target, options = [*text.removeprefix(drive).split(":", 2), "", ""][:3]
    if not source or not target:
        raise Problem(f"write {text[:80]!r} as SOURCE:TARGET; is a variable unset?")
    kind = "bind" if source.startswith((".", "/", "~", "\\")) else "volume"
    return {"type": kind, "source": drive + source, "target": target, "read_only": "ro" in options.split(",")}


def _volume(value: object) -> object:
    return short_volume(value) if isinstance(value, str) else value


class Healthcheck(Model):
    test: Annotated[
        list[Text],
        BeforeValidator(
            lambda test: ["CMD-SHELL", test] if isinstance(test, str) else test,
            json_schema_input_type=str | list[Text],
        ),
    ] = []
    interval: PositiveDuration = 30
    timeout: PositiveDuration = 30
    retries: int = Field(3, ge=0)
    start_period: Duration = 0
    start_interval: PositiveDuration = 5
    disable: bool = False

    @field_validator("test")
    @classmethod
    def _known_form(cls, test: list[str]) -> list[str]:
        if test and test[0] not in ("CMD", "CMD-SHELL", "NONE"):
            raise ValueError("a list must start with CMD, CMD-SHELL or NONE")
        return test


class Ready(Model):
    port: Port | None = Field(None, description="One that accepts connections once it is ready")
    http: str | None = Field(None, description="A URL that answers 2xx or 3xx once the service is ready")
    timeout: Annotated[PositiveDuration, Harder.LOWER] = Field(120, description="For it to be ready")

    @model_validator(mode="after")
    def _one_probe(self) -> Self:
        if self.port is not None and self.http is not None:
            raise ValueError("give port or http, not both")
        url = urlsplit(self.http or "http://x")
        if url.scheme != "http" or not url.hostname or url.port == 0:
            raise Problem("must be a URL such as http://app:8000/health", "http")
        return self


class Dependency(Model):
    condition: Literal["service_started", "service_healthy", "service_completed_successfully"] = (
        "service_started"
    )


class Service(StandInKeys, ContainerOptions):
    site: Name = Field("device", description="Where it runs")
    image: str | None = None
    arm_image: str | None = Field(None, description="The ARM build, where `image` has only one platform")
    build: (
        Annotated[
            Build,
            BeforeValidator(
                lambda build: {"context": build} if isinstance(build, str) else build,
                json_schema_input_type=str | Build,
            ),
        ]
        | None
    ) = None
    external: External | None = Field(
        None,
        description="`HOST:PORT` or a URL: [a real endpoint](your-system.md#real-endpoints) outside the run",
    )
    record: bool = Field(
        False,
        description="Saves an `external` URL's replies of all conditions, in the run's "
        "`recordings/SERVICE.jsonl`",
    )
    command: Command | None = None
    entrypoint: Command | None = None
    environment: Pairs = {}
    env_file: Annotated[list[ExistingPath], BeforeValidator(as_list, json_schema_input_type=Any)] = []
    volumes: list[Annotated[Volume, BeforeValidator(_volume, json_schema_input_type=str | Volume)]] = []
    working_dir: str | None = None
    user: Text | None = None
    depends_on: Annotated[
        dict[Name, Dependency],
        BeforeValidator(
            lambda names: {str(name): {} for name in names} if isinstance(names, list) else names,
            json_schema_input_type=list[str] | dict[str, Dependency],
        ),
    ] = {}
    healthcheck: Healthcheck | None = None
    restart: Text = Field("no", pattern=r"^(no|always|unless-stopped|on-failure(:\d+)?)$")
    ready: Ready = Field(
        Ready(),
        description="When it has started. Default: [by its health check or its ports](scenarios.md#services)",
    )
    work: Work | None = Field(
        None,
        description="[What it computes](speed.md#kinds-of-work). Default: told by what its processes load",
    )

    @property
    def is_container(self) -> bool:
        return self.image is not None or self.build is not None

    @model_validator(mode="after")
    def _runnable(self) -> Self:
        for key in ("image", "build", "command", "entrypoint") if self.builtin else ():
            if getattr(self, key):
                raise Problem("a `builtin` service is the testbed's own program, so leave this out", key)
        for key in ("image", "build", "command", "entrypoint", "builtin") if self.external else ():
            if getattr(self, key):
                raise Problem("an `external` service runs elsewhere, so leave this out", key)
        if self.record and not (self.external and endpoint_of(self.external).scheme):
            raise Problem("needs `external` to be a URL, such as https://api.example.org", "record")
        if self.is_container:
            return self
        if not (self.command or self.builtin or self.external):
            raise ValueError("needs an image, a build, a command, `external` or `builtin: llm`")
        for key in ("volumes", "arm_image"):
            if getattr(self, key):
                raise Problem("is for containers; a local process uses the host's own files", key)
        return self

    def with_builtin_probe(self) -> Self:
        if self.builtin is None or self.ready.port is not None or self.ready.http is not None:
            return self
        return self.model_copy(update={"ready": self.ready.model_copy(update={"port": BUILTIN_PORT})})

    def host_names(self) -> list[str]:
        """Those by which it is reached, beside its own name."""
        endpoint = endpoint_of(self.external) if self.external else None
        return [*self.aliases, *([endpoint.host] if endpoint and not endpoint.scheme else [])]
