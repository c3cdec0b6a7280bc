"""Cuts a clip into the chunks that a microphone would give."""

import io
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from testbed.errors import InputError
from testbed.spec.load import Load
from testbed.spec.quantities import format_duration, format_size
from testbed.spec.requests import Audio, Step
from testbed.workload.attachments import MOST_BYTES
from testbed.workload.datasets.media import resampled
from testbed.workload.placeholders import Placeholders, Values
from testbed.workload.speech.servers import completed
from testbed.workload.workload import Fields

# Each with libsndfile's name for it, and the bytes of a sample.
_RAW = {"pcm16": ("PCM_16", 2), "float32": ("FLOAT", 4), "mulaw": ("ULAW", 1), "alaw": ("ALAW", 1)}


class Clip(NamedTuple):
    data: bytes
    seconds: float
    chunk_size: int

    def chunks(self) -> Iterator[tuple[float, bytes]]:
        """Each with the time at which it has been spoken."""
        for start in range(0, len(self.data), self.chunk_size):
            chunk = self.data[start : start + self.chunk_size]
            yield self.seconds * (start + len(chunk)) / len(self.data), chunk


def encoded(content: bytes, audio: Audio) -> Clip:
    return _encoded(content, str(audio.encoding), audio.sample_rate, audio.chunk)


@cache
def _encoded(content: bytes, encoding: str, new_rate: int, chunk: float) -> Clip:
    import soundfile

    if encoding not in _RAW:
        seconds = soundfile.info(io.BytesIO(content)).duration
        return Clip(content, seconds, math.ceil(len(content) * chunk / seconds))
    sound, rate = soundfile.read(io.BytesIO(content), always_2d=True)
    mono = sound.mean(axis=1)
    if rate != new_rate:
        mono = resampled(mono, rate, new_rate)
    (subtype, width), raw = _RAW[encoding], io.BytesIO()
    soundfile.write(raw, mono.clip(-1, 1), new_rate, subtype, "LITTLE", "RAW")
    return Clip(raw.getvalue(), len(sound) / rate, round(new_rate * chunk) * width)


def _clips(steps: Iterable[Step], rows: Iterable[Fields]) -> Iterator[tuple[Audio, str]]:
    for audio in filter(None, (completed(step).audio for step in steps)):
        locate = Placeholders().path(audio.file)
        for path in sorted({locate(Values("", row, {}, {})) for row in list(rows) or [{}]}):
            yield audio, path


def encode_clips(steps: Iterable[Step], rows: Iterable[Fields], contents: Mapping[str, bytes]) -> None:
    """Before the clock starts, since decoding one would hold up every other request."""
    for audio, path in _clips(steps, rows):
        encoded(contents[path], audio)


def check_clips(load: Load, rows: list[Fields]) -> None:
    """A clip that outlasts the deadline would be scored as the system's timeout."""
    size = 0.0
    for audio, path in _clips(load.as_steps(), rows):
        seconds = length_of(path)
        if (needed := seconds + (audio.wait or 0)) >= load.deadline:
            raise InputError(
                f"{path} takes {format_duration(round(needed, 1))} to send as it is spoken"
                f"{' and to `wait`' if audio.wait else ''}, so no answer could meet the `deadline` of"
                f" {format_duration(load.deadline)}; raise that"
            )
        size += seconds * audio.sample_rate * _RAW.get(str(audio.encoding), ("", 0))[1]
    if size > MOST_BYTES:
        raise InputError(
            f"load {load.name!r}: its clips decode to {format_size(round(size))}, above the limit of"
            f" {format_size(MOST_BYTES)}; use fewer rows or shorten the run"
        )


def length_of(path: str) -> float:
    import soundfile

    try:
        seconds: float = soundfile.info(path).duration
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"{path}: `audio` needs WAV, FLAC, Ogg, MP3 or AIFF: {error.error_string}"
        ) from error
    if not seconds:
        raise InputError(f"{path} holds no sound")
    return seconds
