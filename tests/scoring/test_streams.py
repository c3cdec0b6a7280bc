"""What scoring makes of how streams arrived and ended, and of rules that had no chance to match."""

import pytest

from tests.support.histories import Run, kinds

PACED = {"body": "Paris", "ttft": 0.4, "streamed_for": 2.0, "stall": 0.2, "latency": 2.5, "finish": "stop"}
PACED |= {"tokens": 11, "pieces": 11, "arrivals": 11}
HELD = PACED | {"ttft": 2.4, "streamed_for": 0.007, "arrivals": 2, "first_tokens": 7}


def scored(path, streams, expect=(), **load):
    load = {"answer": None, "fallback": None} | load
    run = Run(path, load, duration=f"{len(streams) / 2}s", expect=list(expect))
    result = run.play(lambda at: streams[int(at * 2)]).score()
    return result, result.conditions["stressed"]


@pytest.mark.parametrize(
    ("streams", "rate"),
    [
        ([HELD] * 2, None),
        ([HELD | {"streamed_for": 0.6, "arrivals": 3}], None),
        ([HELD | {"streamed_for": 0.02, "arrivals": 11}], None),
        ([HELD, PACED], 5),
        ([HELD] * 5 + [HELD | {"streamed_for": 1.5}], None),
    ],
    ids=["buffered", "over a slow link", "replayed", "some cached", "a lost packet"],
)
def test_a_stream_that_came_at_once_has_no_pace(tmp_path, streams, rate):
    result, scores = scored(tmp_path, streams, ["tokens_per_second >= 20"])
    assert scores.metrics["tokens_per_second"] == rate
    assert result.verdict == ("fail" if rate else "inconclusive")
    assert "stream_buffered" in kinds(result.findings)


@pytest.mark.parametrize(
    ("stream", "rate"),
    [
        (PACED | {"ttft": 20, "streamed_for": 0.2}, 50),
        (
            PACED
            | {"ttft": 4, "streamed_for": 8, "tokens": 60, "pieces": 60, "arrivals": 3, "first_tokens": 20},
            5,
        ),
    ],
    ids=["a long prompt", "a buffer that fills several times"],
)
def test_streams_that_keep_their_pace(tmp_path, stream, rate):
    result, scores = scored(tmp_path, [stream])
    assert (scores.metrics["tokens_per_second"], kinds(result.findings)) == (rate, [])


def test_early_endings_are_named(tmp_path):
    result, scores = scored(tmp_path, [PACED, PACED | {"finish": "length"}, PACED | {"finish": "filtered"}])
    assert kinds(result.findings) == ["stream_length", "stream_filtered"]
    assert result.findings[0].text.startswith("1 of 3") and scores.outcomes["ok"] == 3


def test_an_app_that_announces_its_endings_is_held_to_it(tmp_path):
    silent = PACED | {"finish": "unannounced"}
    marked = silent | {"body": "Offline: Paris"}
    assert scored(tmp_path / "never", [silent] * 2)[1].outcomes["ok"] == 2
    _, scores = scored(tmp_path, [PACED, silent, marked], fallback={"body": "^Offline"})
    assert [scores.outcomes[name] for name in ("ok", "error", "fallback")] == [1, 1, 1]
    assert scores.metrics["quality"] == pytest.approx(2 / 3)


def test_a_load_that_streams_waits_for_its_first_token_in_a_timeout_too(tmp_path):
    assert scored(tmp_path, [PACED, "timeout"])[1].at_least["ttft_p95"] == 5


def test_an_empty_stream_is_wrong_and_a_busy_one_declined(tmp_path):
    busy = {"end": "error", "error": "the stream reported an error: busy", "events": [{"code": 429}]}
    streams = [{"body": "", "finish": "stop", "fields": {}}, busy, busy | {"events": []}]
    _, scores = scored(tmp_path, streams, declined={"json": "$.code", "equals": 429})
    assert [scores.outcomes[name] for name in ("wrong", "declined", "error")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("others", "body", "is_doubt"), [([], "Par is", True), ([PACED], "Paris", True), ([PACED], "50%", False)]
)
def test_a_stream_that_was_not_understood(tmp_path, others, body, is_doubt):
    result, _ = scored(tmp_path, [*others, {"body": body, "finish": "unread"}], ["success_rate >= 90%"])
    assert "stream_unread" in kinds(result.doubts if is_doubt else result.notes)
    assert result.verdict == ("inconclusive" if is_doubt else "fail")


SMALL = {"json": "$.model", "equals": "small"}


def test_equal_answers_from_different_models_are_told_apart(tmp_path):
    streams = [PACED | {"events": [{"model": model}]} for model in ("big", "small")]
    result, scores = scored(tmp_path, streams, fallback=SMALL)
    assert (scores.metrics["fallback_rate"], result.notes) == (0.5, [])


@pytest.mark.parametrize(
    ("rule", "stream", "note", "gates"),
    [
        (SMALL, PACED, "rule_cannot_match", ["inconclusive", "pass"]),
        ({"status": 503}, PACED, "rule_cannot_match", ["inconclusive", "pass"]),
        (SMALL, PACED | {"events": []}, "rule_unseen", ["pass", "pass"]),
        ({"header": "X-Model", "equals": "small"}, PACED, "rule_unseen", ["pass", "pass"]),
        ({"json": "$.degraded"}, PACED | {"events": []}, None, ["pass", "pass"]),
    ],
)
def test_a_rule_that_had_no_chance(tmp_path, rule, stream, note, gates):
    result, _ = scored(tmp_path, [stream] * 2, ["fallback_rate <= 30%", "success_rate >= 90%"], fallback=rule)
    assert [gate.verdict for gate in result.gates] == gates
    assert [kind for kind in kinds(result.notes) if kind.startswith("rule")] == [note] * bool(note)
