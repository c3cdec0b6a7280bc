"""Noise, the telephone band, clipping and dropouts. A clip keeps its format, rate, channels and length."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from testbed.spec.perturbations import Clipping, Dropouts, Noise, Spec, Telephone
from testbed.workload.datasets.media import read_clip, resampled
from testbed.workload.perturb.encoding import encode_clip

Sound = NDArray[np.float64]

_SLOPES = {"white": 0, "pink": 0.5, "brown": 1}  # Amplitude falls as frequency to this power.
_LOWEST_NOISE = 50  # Hz. Rumble below it would use up the SNR and mask no speech.
_TELEPHONE_BAND = (200, 300, 3400, 3600)  # Hz: where it starts, is whole from, is whole until, and ends.
_MU = 255  # G.711's companding.


def perturb_audio(path: Path, steps: Sequence[tuple[Spec, Generator]]) -> tuple[bytes, str]:
    clip = read_clip(path)
    sound = clip.sound
    for spec, random in steps:
        if isinstance(spec, Noise):
            sound = _add_noise(sound, clip.rate, spec, random)
        elif isinstance(spec, Telephone):
            sound = _telephone(sound, clip.rate)
        elif isinstance(spec, Clipping):
            sound = np.clip(sound * 10 ** (spec.gain / 20) / (np.abs(sound).max() or 1), -1, 1)
        else:
            assert isinstance(spec, Dropouts)
            sound = _drop(sound, clip.rate, spec, random)
        # Turning all of it down keeps the SNR, where clipping would add distortion that nobody asked for.
        sound = sound / max(1, np.abs(sound).max())
    return encode_clip(clip._replace(sound=sound), path.stat().st_size), path.suffix


def _add_noise(sound: Sound, rate: int, spec: Noise, random: Generator) -> Sound:
    if spec.file is None:
        frequencies = np.fft.rfftfreq(len(sound), 1 / rate)
        shape = (frequencies >= _LOWEST_NOISE) / np.maximum(frequencies, 1) ** _SLOPES[spec.color or "pink"]
        noise = np.fft.irfft(np.fft.rfft(random.standard_normal(len(sound))) * shape, len(sound))
    else:
        loop = _recorded_noise(Path(spec.file), rate, Path(spec.file).stat().st_mtime_ns)
        noise = loop[(random.integers(len(loop)) + np.arange(len(sound))) % len(loop)]
    signal_power, noise_power = np.mean(sound**2), np.mean(noise**2)
    if not signal_power:
        raise ValueError("the clip is silent, so no noise gives it that SNR")
    if noise_power < 1e-14:
        raise ValueError(f"{spec.file or 'the noise'} is silent for the whole length of this clip")
    return np.asarray(sound + noise[:, None] * np.sqrt(signal_power / noise_power / 10 ** (spec.snr / 10)))


@lru_cache(maxsize=8)
def _recorded_noise(path: Path, rate: int, modified: int) -> Sound:
    clip = read_clip(path)
    mono = clip.sound.mean(axis=1)
    return resampled(mono - mono.mean(), clip.rate, rate)


def _telephone(sound: Sound, rate: int) -> Sound:
    """Down to 8 kHz, through the band and 8-bit µ-law, and back to the clip's own rate."""
    narrow = resampled(sound, rate, 8000)
    passed = np.interp(np.fft.rfftfreq(len(narrow), 1 / 8000), _TELEPHONE_BAND, (0, 1, 1, 0))
    narrow = np.fft.irfft(np.fft.rfft(narrow, axis=0) * passed[:, None], len(narrow), axis=0)
    levels = np.round(127 * np.log1p(_MU * np.abs(narrow)) / np.log1p(_MU))
    narrow = np.sign(narrow) * np.expm1(levels / 127 * np.log1p(_MU)) / _MU
    return resampled(narrow, 8000, rate, len(sound))


def _drop(sound: Sound, rate: int, spec: Dropouts, random: Generator) -> Sound:
    frames = np.arange(len(sound)) // max(1, round(spec.length * rate))
    count = int(frames[-1]) + 1
    lost = random.permutation(count)[: round(count * spec.loss)]
    return np.where(np.isin(frames, lost)[:, None], 0.0, sound)
