import json

import pytest

from testbed.drivers.http.parser import ReplyParser
from testbed.workload.failures import Failure
from testbed.workload.protocols.ollama_chat import OllamaStream
from testbed.workload.protocols.openai_chat import OpenAiStream

DONE = b"data: [DONE]\n\n"


def event(**delta):
    return f"data: {json.dumps({'choices': [{'index': 0, 'delta': delta}]}, ensure_ascii=False)}\n\n".encode()


def line(content="", **more):
    return (
        json.dumps({"message": {"role": "assistant", "content": content}, "done": False} | more).encode()
        + b"\n"
    )


def fed(kind, *pieces):
    """Each piece arrives a second after the last, unless it is given with its time."""
    timed = [piece if isinstance(piece, tuple) else (at, piece) for at, piece in enumerate(pieces)]
    stream = kind(iter(at for at, _ in timed).__next__)
    for _, data in timed:
        stream.feed(data)
    return stream


def test_time_counts_from_the_first_content():
    usage = b'data: {"choices": [], "usage": {"completion_tokens": 7}}\n\n'
    stream = fed(
        OpenAiStream,
        (0.1, b": keep-alive\n\n" + event(role="assistant", content="")),
        (0.2, event(content="\n")),
        (2.0, event(content="five")),
        (2.5, event(content=" ")),
        (5.5, event(content="ml")),
        (20, usage + DONE),
    )
    assert (stream.text(), stream.first, stream.last, stream.stall, stream.tokens) == (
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
    whole = (b"\xef\xbb\xbf" + event(content="नमस्ते\u2028") + halves + DONE).replace(b"\n", ending)
    for pieces in ([whole], [bytes([byte]) for byte in whole]):
        assert fed(OpenAiStream, *pieces).text() == "नमस्ते\u2028😀"


def test_reasoning_is_neither_content_nor_counted():
    usage = b'data: {"usage": {"completion_tokens": 90}}\n\n'
    stream = fed(
        OpenAiStream, event(reasoning_content="hm"), event(content="a"), event(content="b"), usage, DONE
    )
    assert (stream.text(), stream.first, stream.tokens) == ("ab", 1, 2)


def test_tool_calls_and_whole_completions_are_answers():
    calls = [event(tool_calls=[{"function": part}]) for part in ({"name": "dose"}, {"arguments": '{"kg":9}'})]
    assert fed(OpenAiStream, *calls, DONE).text() == 'dose {"kg":9}'
    for indent in (None, 2):
        whole = json.dumps({"choices": [{"message": {"content": "5 ml"}}]}, indent=indent).encode()
        assert fed(OpenAiStream, whole).text() == "5 ml"


def test_ollama():
    stream = fed(OllamaStream, line(), line("5"), line(" ml"), line(done=True, eval_count=3).strip())
    assert (stream.text(), stream.first, stream.last, stream.tokens) == ("5 ml", 1, 2, 3)


@pytest.mark.parametrize(
    ("kind", "body", "reason"),
    [
        (OpenAiStream, b"", r"without \[DONE\]"),
        (OpenAiStream, event(content="5"), r"without \[DONE\]"),
        (
            OpenAiStream,
            event(content="5") + b'data: {"error": {"message": "full"}}\n\n' + DONE,
            "error: full",
        ),
        (OpenAiStream, b"data: [1]\n\n", "format"),
        (OpenAiStream, event(content=5), "format"),
        (OpenAiStream, b"x" * 2**21, "too long"),
        (OllamaStream, line("5"), 'without "done": true'),
        (OllamaStream, b"<html>", "format"),
    ],
    ids=lambda value: "body" if isinstance(value, bytes) else None,
)
def test_streams_that_are_errors(kind, body, reason):
    with pytest.raises(Failure, match=reason):
        fed(kind, body).text()


def test_a_refusal_is_not_read_as_a_stream():
    parser = ReplyParser("POST", OpenAiStream())
    parser.feed(b"HTTP/1.1 429 Busy\r\nContent-Length: 4\r\n\r\nbusy")
    assert (parser.reply().status, parser.complete) == (429, True)


def test_a_whole_stream_with_no_content_is_an_empty_answer():
    assert fed(OpenAiStream, event(role="assistant") + DONE).text() == ""
    assert fed(OllamaStream, line(done=True)).text() == ""
