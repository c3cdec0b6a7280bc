import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image
from pydantic import ValidationError

from testbed.errors import InputError
from testbed.spec.judging import Judging
from testbed.workload.inputs import rows_to_play

RATE = 16_000


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def tone(*pitches, level=0.3, rate=RATE):
    return sum(level * np.sin(2 * np.pi * pitch * np.arange(2 * rate) / rate) for pitch in pitches)


def rows(folder, perturb, dataset="data", files=("input",), seed=0, **keys):
    load = Judging.from_typed({"dataset": dataset, "perturb": perturb}, folder)
    return [row.fields for row in rows_to_play(load, seed, ["input"], files, **keys)]


def clip(folder, sound, name="a.wav", **options):
    (folder / "data").mkdir(exist_ok=True)
    soundfile.write(folder / "data" / name, sound, RATE, **options)
    return soundfile.read(folder / "data" / name)[0]


def heard(folder, **spec):
    sound, rate = soundfile.read(rows(folder, spec)[0]["input"])
    assert rate == RATE
    return sound


def photo(folder, pixels, name="a.png", **options):
    (folder / "data").mkdir(exist_ok=True)
    Image.fromarray(pixels).save(folder / "data" / name, **options)


def seen(folder, *specs):
    with Image.open(rows(folder, list(specs))[0]["input"]) as image:
        image.load()
    return image


def texts(folder, spec, *inputs, seed=0):
    (folder / "q.tsv").write_text("\n".join(["input", *inputs]))
    return [row["input"] for row in rows(folder, spec, "q.tsv", (), seed)]


@pytest.mark.parametrize("snr", [-5, 5, 30])
@pytest.mark.parametrize("source", [{}, {"color": "white"}, {"color": "brown"}, {"file": "noise.flac"}])
@pytest.mark.parametrize("level", [0.05, 0.99])
def test_noise_has_the_snr_asked_for(tmp_path, snr, source, level):
    hiss = np.random.default_rng(1).uniform(-0.5, 0.5, (30_000, 2))  # Stereo, short, and at another rate.
    soundfile.write(tmp_path / "noise.flac", hiss, 44_100)
    clean = clip(tmp_path, tone(1440, level=level))
    noisy = heard(tmp_path, kind="noise", snr=f"{snr} dB", **source)
    speech = clean * (noisy @ clean) / (clean @ clean)  # A loud mix is turned down as a whole.
    assert 10 * np.log10(np.sum(speech**2) / np.sum((noisy - speech) ** 2)) == pytest.approx(snr, abs=0.5)


@pytest.mark.parametrize(
    ("name", "subtype"),
    [("a.wav", "FLOAT"), ("a.flac", "PCM_16"), ("a.ogg", "VORBIS"), ("a.ogg", "OPUS"), ("a.mp3", None)],
)
def test_a_seed_gives_the_same_audio_in_the_same_format(tmp_path, name, subtype):
    clean = clip(tmp_path, np.random.default_rng(0).normal(0, 0.1, RATE), name, subtype=subtype)

    def made(seed):
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        path = Path(rows(tmp_path, {"kind": "noise", "snr": "5dB"}, seed=seed)[0]["input"])
        assert (path.name, len(soundfile.read(path)[0])) == (name, len(clean))
        return path.read_bytes()

    assert made(1) == made(1) != made(2)
    assert len(made(1)) == pytest.approx((tmp_path / "data" / name).stat().st_size, rel=0.15)


def test_the_cache_follows_the_content_of_the_clip_and_the_noise(tmp_path):
    def made():
        path = Path(rows(tmp_path, {"kind": "noise", "snr": "5dB", "file": "n.wav"})[0]["input"])
        return path, path.stat().st_ino, path.read_bytes()

    clip(tmp_path, tone(440))
    soundfile.write(tmp_path / "n.wav", tone(900), RATE)
    first = made()
    assert made() == first
    soundfile.write(tmp_path / "n.wav", tone(700)[:-9], RATE)
    second = made()
    clip(tmp_path, tone(500)[:-9])
    assert len({first[2], second[2], made()[2]}) == 3


def test_the_telephone_passes_only_its_band(tmp_path):
    clip(tmp_path, tone(100, 1000, 3000, 5000, level=0.2))
    levels = np.abs(np.fft.rfft(heard(tmp_path, kind="telephone"))) / RATE
    assert levels[[200, 2000, 6000, 10_000]] == pytest.approx([0, 0.2, 0.2, 0], abs=0.003)


def test_clipping_and_dropouts(tmp_path):
    clip(tmp_path, tone(441))
    assert np.mean(np.abs(heard(tmp_path, kind="clipping", gain="6.02dB")) > 0.999) == pytest.approx(
        2 / 3, abs=0.01
    )
    frames = heard(tmp_path, kind="dropouts", loss="20%", length="100ms").reshape(20, -1)
    assert np.sum(~frames.any(axis=1)) == 4


def test_downscaling_keeps_shape_and_orientation_and_never_enlarges(tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6  # Taken with the phone upright.
    photo(tmp_path, np.zeros((100, 200, 3), np.uint8), "a.JPG", exif=exif)
    assert seen(tmp_path, {"kind": "downscale", "size": "64px"}).size == (32, 64)
    assert seen(tmp_path, {"kind": "downscale", "size": 640}).size == (100, 200)


def test_blur_spreads_a_point_along_a_line(tmp_path):
    point = np.zeros((41, 41), np.uint8)
    point[20, 20] = 255
    photo(tmp_path, point)
    blurred = np.asarray(seen(tmp_path, {"kind": "motion_blur", "length": "15px"}))
    assert blurred.sum() == 255
    assert np.hypot(*np.ptp(np.nonzero(blurred), axis=1)) == pytest.approx(14, abs=1.5)


def test_low_light_is_dark_and_noisy_and_jpeg_changes_the_format(tmp_path):
    photo(tmp_path, np.full((64, 64), 200 * 257, np.uint16))
    dark = np.asarray(seen(tmp_path, {"kind": "low_light", "light": "5%"}))
    assert dark.mean() == pytest.approx(200 * 0.05 ** (1 / 2.2), abs=1)
    assert dark.std() > 2
    coarse = seen(tmp_path, {"kind": "jpeg", "quality": 5}, {"kind": "downscale", "size": 32})
    assert (coarse.format, coarse.size, coarse.quantization[0][0]) == ("JPEG", (32, 32), 160)


def test_typos_change_every_chosen_word_and_no_number(tmp_path):
    text = "Give 25 ml दवा mañana"
    for seed in range(30):
        (typed,) = texts(tmp_path, {"kind": "typos", "words": "100%"}, text, seed=seed)
        assert [a == b for a, b in zip(typed.split(), text.split(), strict=True)] == [0, 1, 0, 0, 0]
    assert texts(tmp_path, {"kind": "typos", "words": "100%"}, text, seed=29) == [typed]


@pytest.mark.parametrize("mark", ["\t", ",", "; "])
def test_code_switching_swaps_the_longest_whole_phrase(tmp_path, mark):
    listed = "\ufeffhow=कैसे\r\nHow many=कितने\r\n\r\nwater=पानी\r\nदवा=medicine\r\ndon=x\r\n"
    (tmp_path / "words.txt").write_text(listed.replace("=", mark))
    spec = {"kind": "code_switch", "file": "words.txt", "words": "100%"}
    found = texts(tmp_path, spec, "How many waterfalls? Water! how", "don't दवा दवाई")
    assert found == ["कितने waterfalls? पानी! कैसे", "don't medicine दवाई"]


def test_a_word_list_the_wrong_way_round_is_refused(tmp_path):
    (tmp_path / "words.tsv").write_text("पानी\twater")
    with pytest.raises(InputError, match=r"changes none of the rows.*first column"):
        texts(tmp_path, {"kind": "code_switch", "file": "words.tsv", "words": "100%"}, "water")


def test_a_share_is_exact_and_rows_say_what_they_got(tmp_path):
    (tmp_path / "q.csv").write_text("input\n" + "abcdefghij\n" * 20)
    spec = {"kind": "truncate", "keep": "30%", "share": "25%"}
    played = rows(tmp_path, spec, "q.csv", ())
    cut = {"input": "abc", "original_input": "abcdefghij", "perturbed": "truncate"}
    assert (played.count(cut), played.count({"input": "abcdefghij", "perturbed": "no"})) == (5, 15)
    one = played.index(cut)
    assert rows(tmp_path, spec, "q.csv", (), played=lambda count: [one])[one] == cut


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"kind": "typos"}, r"a\.wav: perturb: typos changes text"),
        ({"kind": "jpeg"}, "needs an image file"),
        ({"kind": "noise", "snr": "5dB"}, "the clip is silent"),
        ({"kind": "telephone", "share": "10%"}, "leaves out all 1 rows"),
    ],
)
def test_a_perturbation_that_would_do_nothing_is_refused(tmp_path, spec, cause):
    clip(tmp_path, np.zeros(RATE))
    with pytest.raises(InputError, match=cause):
        rows(tmp_path, spec)


def test_a_level_needs_its_unit(tmp_path):
    with pytest.raises(ValidationError, match="5 needs a unit, as in 5dB"):
        Judging.from_typed({"dataset": ".", "perturb": {"kind": "noise", "snr": 5}}, tmp_path)
