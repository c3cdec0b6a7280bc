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
    share: Annotated[Share, Harder.HIGHER] = Field(1, description="The part of the rows that get it")
    field: Text | None = Field(
        None, description="The one that it changes. Default: `input` for text, else each file of its medium"
    )

    def _detail(self) -> str:
        return ""

    @property
    def summary(self) -> str:
        rows = f"on {format_share(self.share)} of rows" if self.share < 1 else ""
        return " ".join(filter(None, (self.kind.replace("_", " "), self._detail(), rows)))


class Typos(Spec):
    """A word has a letter doubled, dropped, swapped with the next, or replaced by its QWERTY neighbour.
    Numbers are kept."""

    medium = "text"
    kind: Literal["typos"]
    words: Annotated[Share, Harder.HIGHER] = Field(0.1, description="The chance that a word gets one")

    def _detail(self) -> str:
        return f"in {format_share(self.words)} of words"


class CodeSwitch(Spec):
    """A listed word or phrase (up to four words) becomes its translation. It only approximates how people mix
    languages."""

    medium = "text"
    kind: Literal["code_switch"]
    file: ExistingPath = Field(
        description="On each line a word and its translation, split by a tab, comma or semicolon"
    )
    words: Annotated[Share, Harder.HIGHER] = Field(
        0.5, description="The chance that a listed word is swapped"
    )

    def _detail(self) -> str:
        return f"of {format_share(self.words)} of listed words"


class Truncate(Spec):
    """Cuts the text short."""

    medium = "text"
    kind: Literal["truncate"]
    keep: Annotated[Share, Harder.LOWER] = Field(0.7, description="The share of the characters that stay")

    def _detail(self) -> str:
        return f"to {format_share(self.keep)}"


class Noise(Spec):
    """Adds a recording, looped from a random point, or noise from 50 Hz up."""

    medium = "audio"
    kind: Literal["noise"]
    snr: Annotated[Decibels, Harder.LOWER] = Field(description="The ratio of signal to noise, such as `5dB`")
    file: ExistingPath | None = Field(None, description="The recording")
    color: Literal["white", "pink", "brown"] | None = Field(
        None, description="Without `file`. Default: `pink`"
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file is not None and self.color is not None:
            raise Problem("noise comes from a file or has a color, not both", "color")
        return self

    def _detail(self) -> str:
        return f"at {self.snr:g} dB SNR"


class Telephone(Spec):
    """Passes it through 8 kHz sampling, the 300 to 3400 Hz band and 8-bit µ-law."""

    medium = "audio"
    kind: Literal["telephone"]

    def _detail(self) -> str:
        return "band"


class Clipping(Spec):
    """Drives the peak past full scale."""

    medium = "audio"
    kind: Literal["clipping"]
    gain: Annotated[Decibels, Harder.HIGHER] = Field(
        20, gt=0, description="How far the clip's peak is driven past full scale"
    )

    def _detail(self) -> str:
        return f"by {self.gain:g} dB"


class Dropouts(Spec):
    """Silences pieces of the clip."""

    medium = "audio"
    kind: Literal["dropouts"]
    loss: Annotated[Share, Harder.HIGHER] = Field(0.1, description="The share of the clip's length")
    length: Annotated[float, Field(ge=0.001, le=60), typed(parse_duration)] = Field(
        0.06, description="Of each piece"
    )

    def _detail(self) -> str:
        return f"of {format_duration(self.length)} over {format_share(self.loss)} of a clip"


class Downscale(Spec):
    """Shrinks it, bicubically. The small image is what is sent."""

    medium = "image"
    kind: Literal["downscale"]
    size: Annotated[Pixels, Harder.LOWER] = Field(description="Of the longer side, such as `64px`")

    def _detail(self) -> str:
        return f"to {self.size} px"


class MotionBlur(Spec):
    """Smears it along a random direction."""

    medium = "image"
    kind: Literal["motion_blur"]
    length: Annotated[Pixels, Harder.HIGHER] = Field(15, le=200, description="Of the smear")

    def _detail(self) -> str:
        return f"of {self.length} px"


class Jpeg(Spec):
    """Saves it as JPEG."""

    medium = "image"
    kind: Literal["jpeg"]
    quality: Annotated[int, Harder.LOWER] = Field(15, ge=1, le=100, description="From 1 to 100")

    def _detail(self) -> str:
        return f"at quality {self.quality}"


class LowLight(Spec):
    """Dims it, with the shot and read noise of a small sensor (2,000 and 2 electrons, a judgement)."""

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
