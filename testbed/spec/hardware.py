"""A site's hardware: what a scenario may say, and what it resolves to."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError, ValidationInfo

from testbed.spec.base import Model, Text, absolute
from testbed.spec.disk import Disk
from testbed.spec.document import LARGEST_FILE, read_text
from testbed.spec.harder import Harder
from testbed.spec.messages import problems_of
from testbed.spec.phrases import Phrase, parse_phrase
from testbed.spec.presets import device_presets
from testbed.spec.quantities import Size, format_size, parse_in, parse_size, typed

HOST = "host"
LEAST_MEMORY = 8 * 2**20
MOST_SLOWDOWN = 200
# Firmware and the kernel hide 85 MB of a Pi Zero 2 W and 97 MB of a Pi 3B+ (sbc-bench, logs 3E85 and 1isD).
# The rest, for a system with no desktop, is our judgement.
_RESERVED = 150 * 2**20
_CELL_VOLTS = 3.7
_ARCH_NAMES = {"aarch64": "arm64", "arm": "arm64", "x86_64": "amd64", "armhf": "armv7", "armv7l": "armv7"}
_JOULES = {"Wh": 3600, "mWh": 3.6, "kWh": 3.6e6, "mAh": 3.6 * _CELL_VOLTS}

Arch = Annotated[
    Literal["arm64", "armv7", "amd64"], BeforeValidator(lambda arch: _ARCH_NAMES.get(str(arch), arch))
]
Watts = Annotated[float, Field(ge=0, le=1e4), typed(parse_in({"W": 1, "mW": 1e-3}, "power", "1.6W"))]
Charge = Annotated[float, Field(gt=0), typed(parse_in(_JOULES, "capacity", "37Wh or 10000mAh"))]
Memory = Annotated[int, Field(ge=LEAST_MEMORY, le=2**44), typed(parse_size)]
Cpu = Literal["cortex-a53", "cortex-a57", "cortex-a72", "cortex-a76"]


class Speed(Model):
    """Published figures for one core, from which the slowdown against a host follows."""

    mips: Annotated[float, Harder.LOWER] = Field(
        gt=0, description="One core's score in 7-zip, as p7zip 16.02"
    )
    gflops: Annotated[float | None, Harder.LOWER] = Field(
        None,
        gt=0,
        description="One core's rate on ResNet-50, in 32-bit floats. Default: as much slower than the "
        "host's as `mips` is",
    )
    gflops_fp16: Annotated[float | None, Harder.LOWER] = Field(
        None,
        gt=0,
        description="The same in 16-bit floats, which ncnn and ggml use by themselves where the core "
        "has them. Default: `gflops`",
    )
    gops_int8: Annotated[float | None, Harder.LOWER] = Field(
        None, gt=0, description="The same in 8-bit integers. Default: 1.25 times `gflops`"
    )
    bandwidth: Annotated[float | None, Harder.LOWER] = Field(
        None,
        gt=0,
        description="The GB of memory that the board reads in a second. Default: in step with `gflops`",
    )
    scaling: Annotated[float | None, Harder.LOWER] = Field(
        None,
        ge=1,
        le=4,
        description="How many times one thread's rate four threads give, on inference. Default: derived"
        " from `bandwidth`, or 2.1",
    )


class Power(Model):
    idle: Annotated[Watts, Harder.HIGHER] = Field(description="What the device draws at rest, such as `2W`")
    core: Annotated[Watts, Harder.HIGHER] = Field(description="What each busy core adds")


class Calibration(Model):
    """How many times slower than the host's a device's core is. Under 1, the host is the slower."""

    general: float
    inference: float | None
    chosen: Literal["general", "inference"] = Field("general", description="The one that `slowdown` is")
    probe: float = Field(description="The seconds that the speed probe took when the host was measured")
    product_probe: float | None = Field(None, description="The same for the probe of inference")
    ratios: dict[str, Any] | None = Field(None, description="All that the board model needs")


class HardwareFields(Model):
    memory: Annotated[Memory | None, Harder.LOWER] = Field(
        None, description="One budget for all of the site's services, with no swap"
    )
    reserved: Annotated[Size | None, Harder.HIGHER] = Field(
        None,
        description="The part of `memory` that the OS keeps. A preset's is our judgement for Linux with"
        " no desktop. Default: with a preset, 150 MB or a quarter of `memory` if that is "
        "less; otherwise 0",
    )
    cores: Annotated[int | None, Harder.LOWER] = Field(
        None,
        ge=1,
        le=1024,
        description="The board's. They may be [more than the host has](speed.md#more-cores-than-the-host)",
    )
    slowdown: Annotated[float | None, Harder.HIGHER] = Field(
        None,
        ge=1,
        le=MOST_SLOWDOWN,
        description="Each core is this many times slower than the host's, from 1 to 200, whatever it "
        "runs. Default: [the board's speed](speed.md) for each kind of code",
    )
    arch: Arch | None = Field(None, description="The instruction set")
    cpu: Cpu | None = Field(None, description="The core that qemu emulates")
    arm: Literal["check", "full", "off"] = Field(
        "check", description="How much runs on [the ARM build](devices.md#arm)"
    )
    speed: Speed | None = Field(None, description="[The board's figures](speed.md#a-boards-figures)")
    disk: Disk | None = Field(None, description="[Its limits](devices.md#disk)")
    power: Power | None = Field(None, description="For the estimate of [energy](devices.md#energy)")
    battery: Annotated[Charge | None, Harder.LOWER] = Field(
        None, description="Such as `37Wh`, or `10000mAh`, taken at 3.7 V"
    )

    def given(self) -> dict[str, Any]:
        names = HardwareFields.model_fields
        return {name: getattr(self, name) for name in names if name in self.model_fields_set}


def is_profile_file(text: str) -> bool:
    """Where a phrase may stand, so may the path of a saved profile."""
    return text.lower().endswith(".json")


def _locate(preset: str, info: ValidationInfo) -> str:
    return absolute(preset, info) if is_profile_file(preset) else preset


class HardwareSpec(HardwareFields):
    preset: Annotated[Text, AfterValidator(_locate)] | None = Field(
        None,
        description="A phrase such as `pi 4` (`testbed profiles` lists them, with sources), `host`, or "
        "a file from `testbed calibrate --out`",
    )


class Hardware(HardwareFields):
    preset: str | None = None
    label: str = "custom"
    calibration: Calibration | None = None

    @property
    def kept_by_os(self) -> int:
        """A real device runs an operating system. A bare `memory` is a budget, and is left whole."""
        if self.memory is None or self.reserved is not None:
            return self.reserved or 0
        return 0 if self.preset in (None, HOST) else min(_RESERVED, self.memory // 4)

    @property
    def budget(self) -> int | None:
        """The memory that is left for the services."""
        return None if self.memory is None else self.memory - self.kept_by_os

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
    fields: dict[str, Any] = {"preset": HOST, "label": "this host"} if phrase.host else {}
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


class _SavedProfile(BaseModel):
    hardware: Hardware


def _saved_fields(path: Path) -> dict[str, Any]:
    try:
        return dict(_SavedProfile.model_validate_json(read_text(path, LARGEST_FILE)).hardware)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
        raise ValueError(f"{path} is no hardware preset: {cause}") from error


def resolve_hardware(spec: HardwareSpec | None, base: Hardware | None) -> Hardware | None:
    if spec is None:
        return base
    fields: dict[str, Any] = dict(base or {})
    if spec.preset is not None and is_profile_file(spec.preset):
        fields = _saved_fields(Path(spec.preset))
    elif spec.preset is not None:
        phrase = parse_phrase(spec.preset)
        if phrase.has_link:
            raise ValueError(f"{spec.preset!r} describes a link, but only hardware belongs here")
        fields = ({} if phrase.device or phrase.host else fields) | hardware_fields(phrase)
    hardware = hardware_of(fields | spec.given())
    if spec.given().get("arm", "off") != "off" and not hardware.is_arm:
        raise ValueError(f"arm: {spec.arm} needs an ARM preset or arch")
    if spec.cpu and hardware.arch != "arm64":
        raise ValueError("cpu is the arm64 core that qemu emulates, so it needs an arm64 preset or arch")
    if spec.battery and hardware.power is None:
        raise ValueError("battery needs the device's watts, as in power: {idle: 2W, core: 0.9W}")
    if hardware.reserved and hardware.memory is None:
        raise ValueError("reserved is a part of memory, so it needs memory or a preset")
    if hardware.budget is not None and hardware.budget < LEAST_MEMORY:
        raise ValueError(f"reserved leaves the services less than {format_size(LEAST_MEMORY)}")
    return hardware
