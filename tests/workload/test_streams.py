"""The streams of the chat protocols."""

import json
from dataclasses import replace

import pytest

from testbed.drivers.http.parser import ReplyParser
from testbed.grading.replies import Reply
from testbed.spec.rules import Rule
from testbed.workload.failures import Failure
from testbed.workload.streams.excerpts import Sought
from testbed.workload.streams.pieces import LONGEST_TEXT
from tests.support.streams import APP, DONE, OLLAMA, OPENAI, chunk, fed, ndjson, sse


def line(content="", **more):
    return ndjson(**{"message": {"role": "assistant", "content": content}, "done": False} | more)


def usage(tokens):
    return sse({"choices": [], "usage": {"completion_tokens": tokens}})


def test_time_counts_from_the_first_content():
    stream = fed(
        OPENAI,
        (0.1, b": keep-alive\n\n" + chunk(role="assistant", content="")),
        (0.2, chunk(content="\n") + sse("10:00:00", "ping")),
        (2.0, chunk(content="five")),
        (2.5, chunk(content=" ")),
        (5.5, chunk(content="ml")),
        (20, usage(7) + DONE),
    )
    pace = stream.pace()
    assert (stream.close().strip(), pace.first, pace.last, pace.stall, pace.tokens) == (
        "five ml",
        2,
        5.5,
        3,
        7,
    )


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_any_split_gives_the_same_text(ending):
    halves = b'data: {"choices":\ndata: [{"delta": {"content": "\\ud83d"}}]}\n\n'
    halves += b'data:{"choices": [{"delta": {"content": "\\ude00"}}]}\n\n'
    whole = (b"\xef\xbb\xbf" + chunk(content="नमस्ते\u2028") + halves + DONE).replace(b"\n", ending)
    for pieces in ([whole], [bytes([byte]) for byte in whole]):
        assert fed(OPENAI, *pieces).close() == "नमस्ते\u2028😀"


@pytest.mark.parametrize(
    "thought",
    [
        [chunk(reasoning_content="hm")] * 4,
        [chunk(content=piece) for piece in ("<th", "ink>Lima?</", "think", ">\n\n")],
        [chunk(content=piece) for piece in ("Lima", "?", " No.", "</think>")],
    ],
    ids=["apart", "tagged", "opened in the prompt"],
)
def test_reasoning_is_neither_the_first_token_nor_counted(thought):
    stream = fed(OPENAI, *thought, chunk(content="Qui"), chunk(content="to"), usage(90), DONE)
    answer = Reply({"body": stream.close()}).answer(None)
    assert (answer, stream.pace().first, stream.pace().tokens) == ("Quito", 4, 2)


def test_a_model_that_is_still_thinking_has_said_nothing():
    assert fed(OPENAI, chunk(content="<think>"), chunk(content="Lima")).pace().first is None


def test_pieces_that_come_together_are_one_arrival():
    word = chunk(content="a ")
    pace = fed(OPENAI, (1, word * 3), (1.0002, word), (2, word * 2)).pace()
    assert (pace.pieces, pace.arrivals, pace.first_pieces) == (6, 2, 4)


def test_a_chunk_like_the_last_is_read_the_same():
    words = ["big", "a", "content", 'b"}, "x": {"y": "c', "é\n", "", "d"]
    said = [chunk(content=word) for word in words]
    said += [
        said[1] + said[1],
        said[1],
        chunk(content="e", reasoning="f"),
        said[1],
        chunk("length", content="g"),
    ]
    stream = fed(OPENAI, *said)
    assert (stream.close(), stream.record()) == ("".join(words) + "aaaeag", {"finish": "length"})


def test_a_long_answer_is_timed_to_its_end():
    stream = fed(OPENAI, *[chunk(content="x" * (LONGEST_TEXT // 2))] * 5, DONE)
    assert (len(stream.close()), stream.truncated, stream.pace().last) == (LONGEST_TEXT, True, 4)


def test_tool_calls_and_whole_completions_are_answers():
    calls = [chunk(tool_calls=[{"function": part}]) for part in ({"name": "dose"}, {"arguments": '{"kg":9}'})]
    assert fed(OPENAI, *calls, DONE).close() == 'dose {"kg":9}'
    for indent in (None, 0, 2):
        whole = json.dumps({"choices": [{"message": {"content": "5 ml"}}]}, indent=indent).encode()
        assert fed(OPENAI, whole).close() == fed(OPENAI, whole[:30], whole[30:]).close() == "5 ml"


def test_ollama():
    stream = fed(OLLAMA, line(), line("5"), line(" ml"), line(done=True, eval_count=3).strip())
    pace = stream.pace()
    assert (stream.close(), pace.first, pace.last, pace.tokens) == ("5 ml", 1, 2, 3)


@pytest.mark.parametrize(
    ("reading", "ending", "finish"),
    [
        (OPENAI, chunk("stop"), "stop"),
        (OPENAI, chunk("stop") + b'data: {"usa', "stop"),
        (OPENAI, chunk("tool_calls"), "stop"),
        (OPENAI, chunk("length") + DONE, "length"),
        (OPENAI, chunk("content_filter") + DONE, "filtered"),
        (OLLAMA, line(done=True, done_reason="length"), "length"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_whole_streams_say_how_they_ended(reading, ending, finish):
    stream = fed(reading, line("5") if reading is OLLAMA else chunk(content="5"), ending)
    assert (stream.close(), stream.record()) == ("5", {"finish": finish})


@pytest.mark.parametrize(
    ("reading", "body", "reason"),
    [
        (OPENAI, b"", r"without \[DONE\]"),
        (OPENAI, chunk(content="5"), r"without \[DONE\]"),
        (OPENAI, chunk(content="5") + sse({"error": {"message": "full"}}) + DONE, "error: full"),
        (OPENAI, chunk(content="5") + sse({"message": "gone"}, "error") + DONE, "error: gone"),
        (OPENAI, chunk(content="5") + sse({"object": "error", "message": "dead"}) + DONE, "error: dead"),
        (OPENAI, chunk(content="5") + b'error: {"message": "no slot"}\n\n', "error: no slot"),
        (OPENAI, chunk(content="5") + chunk("error") + DONE, "finish reason was error"),
        (OPENAI, chunk(content="5") + chunk("abort") + DONE, "finish reason was abort"),
        (OPENAI, chunk("stop", content="5") + sse({"error": "late"}).strip(), "error: late"),
        (OPENAI, b"data: [1]\n\n", "format"),
        (OPENAI, b'{"choices": [', "format"),
        (OPENAI, b"data: " + b"x" * 2**21, "too long"),
        (OLLAMA, line("5"), 'without "done": true'),
        (OLLAMA, line("5") + ndjson(error="runner died"), "error: runner died"),
        (OLLAMA, b"<html>", "format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_streams_that_are_errors(reading, body, reason):
    with pytest.raises(Failure, match=reason):
        fed(reading, body).close()


def test_a_refusal_is_not_read_as_a_stream():
    parser = ReplyParser("POST", OPENAI)
    parser.feed(b"HTTP/1.1 429 Busy\r\nContent-Length: 4\r\n\r\nbusy")
    assert (parser.reply().status, parser.complete) == (429, True)


def test_a_whole_stream_with_no_content_is_an_empty_answer():
    assert fed(OPENAI, chunk(role="assistant") + DONE).close() == ""
    assert fed(OLLAMA, line(done=True)).close() == ""


def recorded(reading, rule, *pieces):
    stream = fed(replace(reading, sought=Sought.by([rule], [])), *pieces)
    return {"body": stream.close()} | stream.record()


@pytest.mark.parametrize(
    ("rule", "matches"),
    [
        ({"json": "$.model", "equals": "small"}, True),
        ({"json": "$.model", "equals": "tiny"}, False),
        ({"json": "$.choices[0].message.content", "matches": "^I am offline$"}, True),
        ({"json": "$.choices[0].delta.content", "matches": "^ offline"}, False),
        ({"json": "$.choices[0].finish_reason", "equals": "length"}, True),
        ({"json": "$.usage.completion_tokens", "equals": 2}, True),
        ({"body": '"model": "small"'}, True),
        ({"body": "am offline"}, True),
        ({"body": "^small$"}, True),
        ({"body": "model"}, False),
        ({"body": "^(?!I am)"}, False),
        ({"body": '"Perhaps'}, False),
    ],
    ids=str,
)
def test_a_rule_sees_the_assembled_reply(rule, matches):
    said = [chunk(content=piece) for piece in ("<think>", "Perhaps", "</think>", "I am")]
    said += [chunk(model="small", content=" offline"), chunk("length"), usage(2), DONE]
    rule = Rule.model_validate(rule)
    assert Reply(recorded(OPENAI, rule, *said)).carries([rule]) is matches


def test_a_history_holds_few_of_the_events():
    event = recorded(OPENAI, Rule(json_path="$.model"), *[chunk(content="word ")] * 500, DONE)
    assert len(event["events"]) == 1


def test_a_rule_sees_an_apps_other_events():
    said = [sse({"cached": True}, "meta"), sse("Quito", "token"), sse("", "done")]
    for rule in (Rule(json_path="$.cached"), Rule(body="event: meta"), Rule(body="data: Quito")):
        assert Reply(recorded(APP, rule, *said)).carries([rule])
