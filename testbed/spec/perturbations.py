"""The entries of a load's `perturb`."""

import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from testbed.spec.base import ExistingPath, Model, Problem, Text, as_list
from testbed.spec.harder import Harder
from testbed.spec.quantities import Share, format_duration, format_share, parse_duration, parse_in, typed

Medium = Literal["text", "audio", "image"]


def _decibels(value: object) -> float:
    size, signs = re.subn(r"^\s*[-\N{MINUS SIGN}]", "", str(value))
    return parse_in({"dB": -1 if signs else 1}, "level", "5dB")(size)


def _pixels(value: object) -> float:
    return value if type(value) is int else parse_in({"px": 1, "pixels": 1}, "size", "64px")(value)


Decibels = Annotated[float, Field(ge=-40, le=60), typed(_decibels)]
Pixels = Annotated[int, Field(ge=1, le=20_000), typed(_pixels)]


class Spec(Model):
    medium: ClassVar[Medium]
    kind: str
    share: Annotated[Share, Harder.HIGHER] = Field(1, description="Of the dataset's rows")
    field: Text | None = Field(None, description="Default: `input` for text, else each file of its medium")

    def _detail(self) -> str:
        return ""

    @property
    def summary(self) -> str:
        rows = f"on {format_share(self.share)} of rows" if self.share < 1 else ""
        return " ".join(filter(None, (self.kind.replace("_", " "), self._detail(), rows)))


class Typos(Spec):
    medium = "text"
    kind: Literal["typos"]
    words: Annotated[Share, Harder.HIGHER] = Field(0.1, description="The chance that a word gets one")

    def _detail(self) -> str:
        return f"in {format_share(self.words)} of words"


class CodeSwitch(Spec):
    medium = "text"
    kind: Literal["code_switch"]
    file: ExistingPath = Field(description="On each line a word, a tab or comma, and its translation")
    words: Annotated[Share, Harder.HIGHER] = Field(
        0.5, description="The chance that a listed word is swapped"
    )

    def _detail(self) -> str:
        return f"of {format_share(self.words)} of listed words"


class Truncate(Spec):
    medium = "text"
    kind: Literal["truncate"]
    keep: Annotated[Share, Harder.LOWER] = Field(0.7, description="Of the characters")

    def _detail(self) -> str:
        return f"to {format_share(self.keep)}"


class Noise(Spec):
    medium = "audio"
    kind: Literal["noise"]
    snr: Annotated[Decibels, Harder.LOWER]
    file: ExistingPath | None = None
    color: Literal["white", "pink", "brown"] | None = Field(None, description="Without `file`. Default: pink")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file is not None and self.color is not None:
            raise Problem("noise comes from a file or has a color, not both", "color")
        return self

    def _detail(self) -> str:
        return f"at {self.snr:g} dB SNR"


class Telephone(Spec):
    medium = "audio"
    kind: Literal["telephone"]

    def _detail(self) -> str:
        return "band"


class Clipping(Spec):
    medium = "audio"
    kind: Literal["clipping"]
    gain: Annotated[Decibels, Harder.HIGHER] = Field(
        20, gt=0, description="How far the clip's peak is driven past full scale"
    )

    def _detail(self) -> str:
        return f"by {self.gain:g} dB"


class Dropouts(Spec):
    medium = "audio"
    kind: Literal["dropouts"]
    loss: Annotated[Share, Harder.HIGHER] = Field(0.1, description="Of the clip's length")
    length: Annotated[float, Field(ge=0.001, le=60), typed(parse_duration)] = 0.06

    def _detail(self) -> str:
        return f"of {format_duration(self.length)} over {format_share(self.loss)} of a clip"


class Downscale(Spec):
    medium = "image"
    kind: Literal["downscale"]
    size: Annotated[Pixels, Harder.LOWER] = Field(description="Of the longer side")

    def _detail(self) -> str:
        return f"to {self.size} px"


class MotionBlur(Spec):
    medium = "image"
    kind: Literal["motion_blur"]
    length: Annotated[Pixels, Harder.HIGHER] = Field(15, le=200)

    def _detail(self) -> str:
        return f"of {self.length} px"


class Jpeg(Spec):
    medium = "image"
    kind: Literal["jpeg"]
    quality: Annotated[int, Harder.LOWER] = Field(15, ge=1, le=100)

    def _detail(self) -> str:
        return f"at quality {self.quality}"


class LowLight(Spec):
    medium = "image"
    kind: Literal["low_light"]
    light: Annotated[Share, Harder.LOWER] = Field(0.05, gt=0, description="How much of the light is left")

    def _detail(self) -> str:
        return f"at {format_share(self.light)}"


_TextSpec = Typos | CodeSwitch | Truncate
_AudioSpec = Noise | Telephone | Clipping | Dropouts
_ImageSpec = Downscale | MotionBlur | Jpeg | LowLight
Perturbation = Annotated[_TextSpec | _AudioSpec | _ImageSpec, Field(discriminator="kind")]
Perturbations = Annotated[
    list[Perturbation],
    Field(max_length=20),
    BeforeValidator(lambda v: [] if v is None else as_list(v), Perturbation | list[Perturbation]),
]
