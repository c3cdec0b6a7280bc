"""Downscaling, motion blur, JPEG quality and low light."""

from collections import Counter
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageOps

from testbed.spec.perturbations import Downscale, Jpeg, LowLight, MotionBlur, Spec
from testbed.workload.datasets.media import read_image

_GAMMA = 2.2
_FULL_WELL, _READ_NOISE = 2000, 2  # Electrons in a pixel. A judgement, for a small and cheap sensor.


def perturb_image(path: Path, steps: Sequence[tuple[Spec, Generator]]) -> tuple[bytes, str]:
    """An image keeps its format, and a JPEG its quality, unless a step is `jpeg`."""
    source = read_image(path)
    suffix = path.suffix
    options: dict[str, Any] = {"format": source.format}
    if source.format in ("JPEG", "MPO"):  # Phones write MPO, a JPEG with a preview after it.
        options = {"format": "JPEG", "qtables": getattr(source, "quantization", None)}
    image = _upright(source)
    for number, (spec, random) in enumerate(steps, start=1):
        if isinstance(spec, Downscale):
            image.thumbnail((spec.size, spec.size), Image.Resampling.BICUBIC, reducing_gap=None)
        elif isinstance(spec, MotionBlur):
            image = _blurred(image, spec.length, random)
        elif isinstance(spec, LowLight):
            image = _darkened(image, spec.light, random)
        else:
            assert isinstance(spec, Jpeg)
            suffix = suffix if options["format"] == "JPEG" else ".jpg"
            options = {"format": "JPEG", "quality": spec.quality}
            if number < len(steps):
                image = Image.open(BytesIO(_encoded(image, options)))
    return _encoded(image, options), suffix


def _upright(image: Image.Image) -> Image.Image:
    """In 8-bit grey or colour, turned as its EXIF says, since the result carries no EXIF."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # `convert` would clip it to white.
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):
        raise ValueError("the image has 32 bits a channel; save it with 8 or 16")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("L" if image.mode in ("1", "L") else "RGB")


def _encoded(image: Image.Image, options: dict[str, Any]) -> bytes:
    content = BytesIO()
    try:
        image.save(content, **options)
    except KeyError as error:
        raise ValueError(f"cannot write {options['format']} images; save it as PNG or JPEG") from error
    return content.getvalue()


def _blurred(image: Image.Image, length: int, random: Generator) -> Image.Image:
    """The mean of the image as it slides along a line in a random direction."""
    angle = random.uniform(0, np.pi)
    along = np.arange(length) - (length - 1) / 2
    shifts = np.floor(np.outer(along, (np.sin(angle), np.cos(angle))) + 0.5).astype(int) + length
    pixels = np.asarray(image)
    padded = np.pad(pixels, [(length, length)] * 2 + [(0, 0)] * (pixels.ndim - 2), mode="edge")
    total = np.zeros(pixels.shape, np.float32)
    for (down, right), count in Counter(map(tuple, shifts.tolist())).items():
        total += np.float32(count) * padded[down : down + image.height, right : right + image.width]
    return Image.fromarray(np.round(total / length).astype(np.uint8))


def _darkened(image: Image.Image, light: float, random: Generator) -> Image.Image:
    """Fewer photons, and so more shot noise. Only dimming it would cost a model almost nothing."""
    photons = (np.asarray(image) / 255) ** _GAMMA * light * _FULL_WELL
    counted = random.poisson(photons) + random.normal(0, _READ_NOISE, photons.shape)
    exposure = np.clip(counted / _FULL_WELL, 0, 1)
    return Image.fromarray(np.round(255 * exposure ** (1 / _GAMMA)).astype(np.uint8))
