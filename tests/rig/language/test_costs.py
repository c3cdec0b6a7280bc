"""From a GGUF file and a board to seconds."""

import pytest

from testbed.rig.language.boards import FITTED, board_of
from testbed.rig.language.costs import Costs, Rates
from testbed.rig.language.gguf import Header, UnreadableModel, read_header
from testbed.rig.language.shape import shape_of
from testbed.rig.language.vocabulary import Vocabulary
from testbed.spec.hardware import HardwareSpec, resolve_hardware
from testbed.spec.presets import device_presets
from tests.support.gguf_files import matrix, plain_model, write_gguf

# With this overlap, a pass takes the longer of its reading and its arithmetic.
RATES = Rates({"F16": 10, "Q5_0": 1}, attention=1, bandwidth=2, overlap=50, scaling=1, crowding=0)
LAYER = matrix("blk.0.ffn_up", 10_000, 10_000)
TOKENS = matrix("token_embd", 10_000, 5_000)


def costs(*tensors, threads=4, **fields):
    about = {"general.architecture": b"x"} | {f"x.{key}": value for key, value in fields.items()}
    return Costs(shape_of(Header(about, list(tensors))), RATES, threads)


def board(phrase, **keys):
    hardware = resolve_hardware(HardwareSpec(preset=phrase, **keys), None)
    return board_of(hardware, hardware.speed)


def test_a_header_is_read_as_it_was_written(tmp_path):
    header = plain_model(16_000, block_count=1)
    assert read_header(write_gguf(tmp_path / "model", header)) == header


@pytest.mark.parametrize("kept", [0, 3, 20, 60, 400, 1000, 1150])
def test_a_file_that_is_cut_short_is_refused(tmp_path, kept):
    path = write_gguf(tmp_path / "model", plain_model(16_000))
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(UnreadableModel):
        read_header(path)


def test_a_prompt_is_bound_by_arithmetic_and_a_new_token_by_memory():
    model = costs(LAYER)
    assert model.prompt(100) == pytest.approx(100 * 1e8 / 10e9)
    assert model.step([0]) == pytest.approx(2e8 / 2e9)
    assert model.step([0, 0]) == pytest.approx(model.step([0]))
    assert costs(LAYER, threads=1).prompt(100) == pytest.approx(4 * model.prompt(100))


def test_a_cached_prompt_costs_one_token():
    assert costs(LAYER).prompt(1000, cached=1000) == pytest.approx(costs(LAYER).step([0]))


def test_the_table_of_tokens_is_read_only_where_it_is_also_the_head():
    tied, untied = costs(LAYER, TOKENS), costs(LAYER, TOKENS, matrix("output", 10_000, 5_000))
    assert tied.step([0]) == untied.step([0]) == pytest.approx(0.15)
    assert costs(LAYER, TOKENS, pooling_type=1).step([0]) == pytest.approx(0.1)
    assert tied.prompt(100) == pytest.approx(1.005)


def test_a_token_goes_through_only_some_experts():
    model = costs(LAYER, matrix("blk.0.ffn_up_exps", 10_000, 10_000, 8), expert_count=8, expert_used_count=2)
    assert model.step([0]) == pytest.approx(3 * 0.1)
    assert model.prompt(100) == pytest.approx(3 * 1.0)


def test_a_long_context_slows_each_token_less_under_a_window():
    attention = [matrix(f"blk.0.attn_{name}", 1000, 1000) for name in ("k", "v", "output")]
    full, windowed = costs(*attention), costs(*attention, **{"attention.sliding_window": 100})
    assert full.step([1000]) - full.step([0]) == pytest.approx(1000 * 2000 / 1e9)
    assert windowed.step([100]) < windowed.step([1000]) < full.step([1000])


@pytest.mark.parametrize("preset", device_presets())
def test_only_a_board_with_published_timings_counts_as_fitted(preset):
    shape, its = shape_of(plain_model(10**6)), board(preset)
    assert its.fitted == (preset in FITTED)
    assert its.is_fitted_for(shape, 4) == (preset == "pi-4")  # No Pi 5 row is in 16-bit floats.
    assert 0 < Costs(shape, its.rates, 4).step([0]) < 0.01


def test_a_changed_speed_scales_the_rates_and_is_no_longer_fitted():
    speed = dict(device_presets()["pi-4"].values["speed"])
    slower = board("pi 4", speed=speed | {"bandwidth": speed["bandwidth"] / 2})
    assert not slower.fitted
    assert slower.rates.bandwidth == pytest.approx(board("pi 4").rates.bandwidth / 2)


@pytest.mark.parametrize(
    ("kind", "tokens", "count"),
    [(b"gpt2", ["the", "Ġcat", "Ġc", "Ã©"], 3), (b"llama", ["the", "▁cat"], 4), (b"llama", ["x"], 11)],
)
def test_text_is_split_by_the_files_own_vocabulary(kind, tokens, count):
    fields = {"tokenizer.ggml.model": kind, "tokenizer.ggml.tokens": [token.encode() for token in tokens]}
    assert len(Vocabulary(Header(fields, [])).split("the caté")) == count
