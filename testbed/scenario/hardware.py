"""A site's hardware: what a scenario may say, and what it resolves to."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError

from testbed.scenario.base import Model, Text
from testbed.scenario.disk import Disk
from testbed.scenario.messages import problems_of
from testbed.scenario.phrases import Phrase, parse_phrase
from testbed.scenario.presets import device_presets
from testbed.scenario.quantities import parse_size, typed

Arch = Annotated[
    Literal["arm64", "amd64"],
    BeforeValidator(
        lambda arch: {"aarch64": "arm64", "arm": "arm64", "x86_64": "amd64"}.get(str(arch), arch)
    ),
]
Memory = Annotated[int, Field(ge=8 * 2**20, le=2**44), typed(parse_size)]
Cpu = Literal["cortex-a53", "cortex-a57", "cortex-a72", "cortex-a76"]


class Speed(Model):
    """Published figures for one core, from which the slowdown against a host follows."""

    mips: float = Field(gt=0, description="One core's score under p7zip 16.02")


class HardwareFields(Model):
    memory: Memory | None = Field(None, description="One budget for all of the site's services; no swap")
    cores: int | None = Field(None, ge=1, le=1024)
    slowdown: float | None = Field(None, ge=1, le=200, description="Each core is this many times slower")
    arch: Arch | None = None
    cpu: Cpu | None = Field(None, description="The model that qemu emulates")
    arm: Literal["check", "full", "off"] = "check"
    speed: Speed | None = None
    disk: Disk | None = None

    def given(self) -> dict[str, Any]:
        names = HardwareFields.model_fields
        return {name: getattr(self, name) for name in names if name in self.model_fields_set}


class HardwareSpec(HardwareFields):
    preset: Text | None = Field(None, description='A phrase, such as "pi 4"')


class Hardware(HardwareFields):
    preset: str | None = None
    label: str = "custom"

    @property
    def is_arm(self) -> bool:
        return self.arch is not None and self.arch.startswith("arm")


HardwareKey = Annotated[
    HardwareSpec,
    BeforeValidator(
        lambda value: {"preset": value} if isinstance(value, str) else value,
        json_schema_input_type=str | HardwareSpec,
    ),
]


def hardware_fields(phrase: Phrase) -> dict[str, Any]:
    """The hardware fields that a phrase sets."""
    fields: dict[str, Any] = {}
    if phrase.device is not None:
        preset = device_presets()[phrase.device]
        fields = HardwareFields.model_validate(preset.values, context={"typed": True}).given()
        fields |= {"preset": preset.name, "label": preset.label}
        if phrase.arch is not None and phrase.arch[:3] != fields["arch"][:3]:
            raise ValueError(f"a {preset.label} is not {phrase.arch}")
    said = {"memory": phrase.memory, "cores": phrase.cores, "arch": phrase.arch}
    return fields | {name: value for name, value in said.items() if value is not None}


def hardware_of(fields: dict[str, Any]) -> Hardware:
    try:
        return Hardware(**fields)
    except ValidationError as error:
        problem = problems_of(error)[0]
        raise ValueError(f"{problem.location[0]} {problem}") from error


def resolve_hardware(spec: HardwareSpec | None, base: Hardware | None) -> Hardware | None:
    if spec is None:
        return base
    fields: dict[str, Any] = dict(base or {})
    if spec.preset is not None:
        phrase = parse_phrase(spec.preset)
        if phrase.has_link:
            raise ValueError(f"{spec.preset!r} describes a link, but only hardware belongs here")
        fields = (fields if phrase.device is None else {}) | hardware_fields(phrase)
    hardware = hardware_of(fields | spec.given())
    if spec.given().get("arm", "off") != "off" and not hardware.is_arm:
        raise ValueError(f"arm: {spec.arm} needs an ARM preset or arch")
    return hardware
