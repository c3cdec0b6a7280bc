"""`python3 -m voice_notes.inputs FOLDER` speaks a few clips, and the sound of a café to play behind them."""

import json
import sys
from pathlib import Path

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from piper import PiperVoice, SynthesisConfig

RATE = 16_000
VOICES = ("ljspeech", "john")
NOTES = (
    "The water pump near the school has stopped working.",
    "Please send more bandages before the market closes.",
    "My daughter has had a fever since last night.",
    "The road to the river is flooded, so the truck will be late.",
    "What is the price of rice in town this week?",
    "The leaves on my bean plants are turning yellow.",
    "We need a nurse at the north village tomorrow morning.",
    "The battery in the fridge is almost empty.",
)
CHATTER = (
    "I told him we could meet again on Friday, but he never called me back.",
    "Could we have another pot of tea, and the bill when you have a moment?",
    "She moved to the coast last year, and she says that she loves it there.",
    "No, the second half was much better, you really should have stayed.",
)
Sound = NDArray[np.float64]


def _voice(name: str) -> PiperVoice:
    stem = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", stem + end) for end in ("", ".json")))


def _speak(voice: PiperVoice, text: str) -> Sound:
    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)  # Otherwise each build would sound different.
    sound = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text, steady)])
    resampled = np.fft.irfft(np.fft.rfft(sound), len(sound) * RATE // voice.config.sample_rate)
    return np.asarray(0.5 * resampled / np.abs(resampled).max())


def _cafe(talk: list[Sound]) -> Sound:
    """Twenty seconds of people talking over one another, and cups."""
    random = np.random.default_rng(0)
    room = np.zeros(20 * RATE)
    ring = np.arange(RATE // 4) / RATE
    cups = [np.sin(2 * np.pi * pitch * ring) * np.exp(-30 * ring) for pitch in random.uniform(2e3, 5e3, 20)]
    for sound in [*talk * 6, *cups]:
        places = (random.integers(len(room)) + np.arange(len(sound))) % len(room)
        room[places] += random.uniform(0.3, 1) * sound
    return np.asarray(0.5 * room / np.abs(room).max())


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rows, talk = [], []
    for name in VOICES:
        voice = _voice(name)
        talk += [_speak(voice, text) for text in CHATTER]
        for number, text in enumerate(NOTES):
            rows.append({"input": f"{name}-{number}.flac", "expected": text, "speaker": name})
            soundfile.write(folder / rows[-1]["input"], np.pad(_speak(voice, text), RATE // 4), RATE)
    soundfile.write(folder / "cafe.flac", _cafe(talk), RATE)
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
