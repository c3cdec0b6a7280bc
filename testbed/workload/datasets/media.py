"""Finds the files that rows name, and reads audio and images."""

import warnings
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from testbed.extras import require
from testbed.spec.perturbations import Medium

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from PIL.Image import Image

LARGEST_MEDIA = 64 * 2**20
MOST_SAMPLES = 60_000_000  # An hour at 16 kHz.
_AUDIO = (".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff")
_OPAQUE_AUDIO = (".m4a", ".aac", ".amr", ".webm")  # Sent as they are: libsndfile cannot read them.
_IMAGES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff")


class Clip(NamedTuple):
    sound: "NDArray[np.float64]"  # A column for each channel.
    rate: int
    format: str
    subtype: str


def medium_of(path: Path) -> Medium | None:
    suffix = path.suffix.lower()
    return "image" if suffix in _IMAGES else "audio" if suffix in _AUDIO + _OPAQUE_AUDIO else None


def locate(name: object, folder: Path) -> Path:
    """The file that a row names, or a ValueError that says what is wrong with it."""
    if not isinstance(name, str) or not name.strip():
        raise ValueError("names no file")
    path = folder / name.strip().replace("\\", "/")  # Lists get written on Windows.
    try:
        size = path.stat().st_size
    except FileNotFoundError:
        raise ValueError(f"{path} does not exist (a row's paths are relative to its dataset)") from None
    except OSError as error:
        raise ValueError(f"{str(path)[:300]}: {error.strerror}") from error
    if not path.is_file() or not size:
        raise ValueError(f"{path} is {'empty' if path.is_file() else 'not a file'}")
    if size > LARGEST_MEDIA:
        raise ValueError(f"{path} is larger than the limit of {LARGEST_MEDIA // 2**20} MB")
    return path


def check_readable(path: Path) -> None:
    _decode_once(path, path.stat().st_mtime_ns)


@cache
def _decode_once(path: Path, modified: int) -> None:
    """Every condition, and every copy of a site, asks about the same files."""
    if path.suffix.lower() in _AUDIO:
        read_clip(path)
    elif medium_of(path) == "image":
        read_image(path)
    else:
        path.open("rb").close()


def read_clip(path: Path) -> Clip:
    require("soundfile", "reading audio")
    import numpy as np
    import soundfile

    try:
        with soundfile.SoundFile(path) as file:
            if file.frames * file.channels > MOST_SAMPLES:
                raise ValueError(f"{path} is cut short, or above the limit of {MOST_SAMPLES:,} samples")
            clip = Clip(file.read(always_2d=True), file.samplerate, file.format, file.subtype)
    except soundfile.LibsndfileError as error:
        raise ValueError(
            f"{path} cannot be read as WAV, FLAC, Ogg, MP3 or AIFF audio: {error.error_string}"
        ) from error
    if not len(clip.sound) or not np.isfinite(clip.sound).all():
        raise ValueError(f"{path} holds no sound")
    return clip


def resampled(
    sound: "NDArray[np.float64]", rate: int, new_rate: int, length: int | None = None
) -> "NDArray[np.float64]":
    import numpy as np

    length = length or max(1, round(len(sound) * new_rate / rate))
    return np.fft.irfft(np.fft.rfft(sound, axis=0), length, axis=0) * (length / len(sound))


def read_image(path: Path) -> "Image":
    require("PIL", "reading images")
    from PIL import Image, ImageFile

    # Importing WeasyPrint, among others, tells Pillow to accept a file that is cut short.
    was_lenient, ImageFile.LOAD_TRUNCATED_IMAGES = ImageFile.LOAD_TRUNCATED_IMAGES, False
    try:
        with (
            warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning),
            Image.open(path) as image,
        ):
            image.load()
    except Exception as error:  # Pillow's decoders raise many kinds, SyntaxError among them.
        raise ValueError(f"{path} cannot be read as an image: {error}") from error
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = was_lenient
    return image
