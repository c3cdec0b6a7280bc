"""Digits as a telephone's keypad tones, and back. Run it to write the clips beside it again."""

import cmath
import io
import math
import wave
from collections.abc import Sequence
from pathlib import Path

_RATE, _SAMPLES_A_KEY = 8000, 2000
_ROWS, _COLUMNS = (697, 770, 852, 941), (1209, 1336, 1477)
_KEYS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "star", "zero", "hash")
_CLIPS = ("four one nine two", "seven zero three eight", "five five six one", "two eight hash zero")


def transcribe(clip: bytes) -> str:
    with wave.open(io.BytesIO(clip)) as sound:
        rate, width = sound.getframerate(), sound.getsampwidth()
        frames = sound.readframes(sound.getnframes())
    samples = [byte - 128 for byte in frames] if width == 1 else list(memoryview(frames).cast("h"))
    return keys_in(samples, rate)


def keys_in(samples: Sequence[int], rate: int) -> str:
    span = _SAMPLES_A_KEY * rate // _RATE

    def loudest(tones: tuple[int, ...], start: int) -> int:
        heard = list(enumerate(samples[start : start + span // 5]))
        levels = [abs(sum(x * cmath.exp(2j * math.pi * hz * n / rate) for n, x in heard)) for hz in tones]
        return levels.index(max(levels))

    starts = range(0, len(samples) - span // 5 + 1, span)
    return " ".join(_KEYS[3 * loudest(_ROWS, start) + loudest(_COLUMNS, start)] for start in starts)


def _write(path: Path, words: str) -> None:
    with wave.open(str(path), "wb") as sound:
        sound.setparams((1, 1, _RATE, 0, "NONE", ""))
        for row, column in (divmod(_KEYS.index(word), 3) for word in words.split()):
            phases = (2 * math.pi * n / _RATE for n in range(_SAMPLES_A_KEY))
            levels = (math.sin(_ROWS[row] * phase) + math.sin(_COLUMNS[column] * phase) for phase in phases)
            sound.writeframes(bytes(128 + round(40 * level) for level in levels))


if __name__ == "__main__":
    folder = Path(__file__).parent
    lines = ["input,expected"]
    for number, words in enumerate(_CLIPS, start=1):
        _write(folder / f"clip-{number}.wav", words)
        lines.append(f"clip-{number}.wav,{words}")
    (folder / "clips.csv").write_text("\n".join(lines) + "\n")
