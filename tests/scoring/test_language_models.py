"""What a result says of a language model's calls."""

from tests.support.histories import ZERO, Run, kinds


def call(at, **changes):
    about = {"type": "generation", "t": ZERO + at, "service": "app", "site": "device", "model": "tiny"}
    counts = {"prompt": 120, "cached": 20, "written": 21, "fitted": True, "spread": [1.25, 1.1]}
    times = {"loading": 0, "reading": 10, "writing": 5, "total": 15, "late": 0, "misjudged": 0}
    return about | counts | times | changes


def scored(tmp_path, calls):
    run = Run(tmp_path, profile="pi 4", expect=["latency_p95 < 100ms", "latency_p50 < 1s"])
    return run.play(extra=calls).score()


def test_rates_carry_their_range_and_leave_out_cached_tokens_and_the_warm_up(tmp_path):
    result = scored(tmp_path, [call(-1, reading=99, loading=3), call(20), call(40, late=0.5)])
    site = result.conditions["stressed"].sites["device"]
    (model,) = site.language_models
    assert model.reading_rate.model_dump() == {"value": 10, "low": 8, "high": 12.5}
    assert (model.writing_rate.value, model.calls, model.late_calls) == (4, 2, 0)
    assert "read 10 tokens a second (8 to 12.5)" in site.methods["language_model"]
    assert (result.verdict, result.doubts) == ("fail", [])
    assert "model_loading" not in kinds(result.notes)


def test_a_host_slower_than_the_board_cannot_fail_a_gate_on_time(tmp_path):
    result = scored(tmp_path, [call(20), call(40, late=3, total=18)])
    assert [gate.verdict for gate in result.gates] == ["inconclusive", "pass"]
    assert "1 of 2 calls took 3 s too long on average (20%)" in result.doubts[0].text


def test_loading_and_a_misjudged_prompt_are_noted(tmp_path):
    result = scored(tmp_path, [call(20, loading=3), call(40, misjudged=-4)])
    assert {"model_loading", "prompt_misjudged"} <= set(kinds(result.notes))
