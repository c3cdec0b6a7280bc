"""The speech and vision samples, with their real models, through the testbed."""

import pytest

from testbed.rig.engine import connect
from tests.support.runs import REPOSITORY, needs_docker, play

pytestmark = needs_docker


def play_sample(name, folder, monkeypatch, *settings):
    if not connect().images(f"testbed-{name}") or not (REPOSITORY / f"images/{name}/inputs").exists():
        pytest.skip(f"the {name} sample is not built; run `python images/build.py {name}`")
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    arguments = [part for setting in (*settings, "load.deadline=60s") for part in ("--set", setting)]
    run = play(folder, REPOSITORY / f"scenarios/{name}.yaml", "--profile", "lte", *arguments)
    return run.result["conditions"]["reference"], run.stressed


def test_whisper_hears_clean_speech_and_asks_again_in_a_din(tmp_path, monkeypatch):
    settings = ("load.perturb.0.snr=-15dB", "load.rate=1/s", "duration=3s")
    clean, noisy = play_sample("speech", tmp_path, monkeypatch, *settings)
    assert clean["metrics"]["wer"] < 0.2
    assert noisy["metrics"]["wer"] > 0.8
    assert noisy["outcomes"]["declined"] > 0


def test_resnet_knows_clear_photos_and_abstains_on_tiny_ones(tmp_path, monkeypatch):
    settings = ("load.perturb.0.size=8px", "load.rate=5/s", "duration=3s")
    clear, tiny = play_sample("vision", tmp_path, monkeypatch, *settings)
    assert clear["outcomes"]["ok"] == 15
    assert tiny["outcomes"]["ok"] < 5 < tiny["outcomes"]["declined"]
    assert set(tiny["groups"]["subject"]) == {"cat", "coffee", "motorcycle"}
