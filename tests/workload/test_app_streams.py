"""Apps' own streams: those in common use with no keys, and any other with them."""

import json
import random
from contextlib import suppress
from pathlib import Path

import pytest
from pydantic import ValidationError

from testbed.drivers.http.parser import ReplyParser
from testbed.spec.load import Load
from testbed.spec.streams import StreamKeys
from testbed.workload.failures import Failure
from testbed.workload.streams.stream import Reading
from tests.support.streams import APP, DONE, chunk, fed, ndjson, sse

WORDS, ANSWER, DECOY = ("Take", " 2", " pills"), "Take 2 pills", "Take 9 pills"


def typed(kind, **fields):
    return sse({"type": kind} | fields)


def dify(kind, **fields):
    return sse({"event": kind} | fields)


# What comes before the answer, how a piece is sent, and what comes after.
DIALECTS = {
    "named events": (
        sse({"chunks": [DECOY]}, "sources"),
        lambda w: sse({"text": w}, "token"),
        b"event: done\n\n",
    ),
    "bare data": (b": hello\n\n", sse, DONE),
    "no blank lines": (b"", lambda w: sse({"token": w})[:-1] + b"data: {}\n", DONE),
    "typed data": (
        typed("status", content="Searching") + typed("sources", content=DECOY),
        lambda w: typed("content", content=w),
        typed("done", content=ANSWER),
    ),
    "no names": (
        sse({"message": "Searching"}) + sse({"sources": [{"text": DECOY}]}),
        lambda w: sse({"content": w, "done": False}),
        sse({"content": ANSWER, "done": True}),
    ),
    "tokens, then the whole": (b"", lambda w: sse(w, "delta"), sse(ANSWER, "answer") + sse("bye", "end")),
    "LangServe": (sse({"run_id": "r"}, "metadata"), lambda w: sse(json.dumps(w), "data"), b"event: end\n\n"),
    "LangServe, a retrieval chain": (
        sse({"input": "?"}, "data") + sse({"context": [{"page_content": DECOY}]}, "data"),
        lambda w: sse({"answer": w}, "data"),
        b"event: end\n\n",
    ),
    "LangServe, stream_events": (
        sse({"event": "on_retriever_end", "data": {"output": DECOY}}, "data"),
        lambda w: b"".join(
            sse({"event": f"on_{part}_stream", "data": {"chunk": {"content": w}}}, "data")
            for part in ("chat_model", "parser", "chain")
        ),
        b"event: end\n\n",
    ),
    "LangGraph": (
        sse([{"type": "tool", "content": DECOY}, {}], "messages"),
        lambda w: sse([{"type": "AIMessageChunk", "content": w, "tool_calls": []}, {}], "messages"),
        sse("null", "end"),
    ),
    "Vercel 4, LlamaIndex": (
        b'f:{"messageId":"m"}\n8:[{"type":"sources","data":{"text":"9"}}]\ng:"hm"\n',
        lambda w: f"0:{json.dumps(w)}\n".encode(),
        b'e:{"finishReason":"stop"}\nd:{"finishReason":"stop"}\n',
    ),
    "Vercel 5": (
        typed("start") + typed("reasoning-delta", delta=DECOY) + typed("tool-output-error", errorText="x"),
        lambda w: typed("text-delta", id="t", delta=w),
        typed("text-end") + typed("finish-step") + typed("finish") + DONE,
    ),
    "Dify": (
        b"event: ping\n\n" + dify("node_finished", data={"status": "failed", "outputs": {"text": DECOY}}),
        lambda w: dify("message", answer=w),
        dify("message_end", metadata={"retriever_resources": [{"content": DECOY}]}),
    ),
    "Flowise": (
        b"message:\n" + dify("start", data="Take"),
        lambda w: b"message:\n" + dify("token", data=w),
        dify("sourceDocuments", data=[{"text": DECOY}]) + dify("end", data="[DONE]"),
    ),
    "AnythingLLM": (
        b"",
        lambda w: typed("textResponseChunk", textResponse=w, close=False, error=False),
        typed("finalizeResponseStream", close=True, error=None),
    ),
    "Open WebUI, vLLM": (
        sse({"sources": [{"document": [DECOY]}]}),
        lambda w: chunk(content=w),
        chunk("stop"),
    ),
    "completions": (b"", lambda w: sse({"object": "text_completion", "choices": [{"text": w}]}), DONE),
    "llama.cpp": (b"", lambda w: sse({"content": w, "stop": False}), sse({"content": "", "stop": True})),
    "Ollama": (b"", lambda w: ndjson(response=w, done=False), ndjson(response="", done=True)),
    "JSON lines": (
        ndjson(type="docs", text=DECOY),
        lambda w: ndjson(type="chunk", data=w),
        ndjson(type="end"),
    ),
    "TGI": (
        b"",
        lambda w: sse({"token": {"text": w}, "generated_text": None}),
        sse(
            {
                "token": {"text": "</s>", "special": True},
                "generated_text": ANSWER,
                "details": {"finish_reason": "eos_token"},
            }
        ),
    ),
    "Anthropic": (
        sse({"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": DECOY}}),
        lambda w: sse({"delta": {"type": "text_delta", "text": w}}, "content_block_delta"),
        typed("content_block_stop") + typed("message_stop"),
    ),
    "OpenAI responses": (
        typed("response.created", response={}),
        lambda w: typed("response.output_text.delta", delta=w),
        typed("response.output_text.done", text=ANSWER)
        + typed("response.completed", response={"error": None}),
    ),
    "Gemini": (
        sse({"candidates": [{"content": {"parts": [{"text": DECOY, "thought": True}]}}]}),
        lambda w: sse({"candidates": [{"content": {"parts": [{"text": w}]}}]}),
        sse({"candidates": [{"finishReason": "STOP"}]}),
    ),
}


def pieces_of(dialect):
    before, piece, after = DIALECTS[dialect]
    return [before, *map(piece, WORDS), after]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_streams_in_common_use(dialect):
    stream = fed(APP, *pieces_of(dialect))
    answer, pace = stream.close(), stream.pace()
    assert (answer, pace.first, pace.last, pace.tokens, stream.record()) == (
        ANSWER,
        1,
        3,
        3,
        {"finish": "stop"},
    )
    assert fed(APP, *(bytes([byte]) for byte in b"".join(pieces_of(dialect)))).close() == ANSWER


def test_a_damaged_stream_raises_nothing_but_failure():
    chance, answers = random.Random(1), set()
    for dialect in list(DIALECTS) * 20:
        whole = bytearray(b"".join(pieces_of(dialect)))
        at = chance.randrange(len(whole))
        whole[at : at + chance.randrange(9)] = chance.choice([b"", b"\n", b"[", b'"', b"null", b"\xff"])
        with suppress(Failure):
            answers.add(fed(APP, bytes(whole)).close())
    assert ANSWER in answers


@pytest.mark.parametrize(
    ("pieces", "answer"),
    [
        (["Take", "Take 2", "Take 2", "Take 2 pills"], ANSWER),
        (["2", "2 pills"], "2 pills"),
        (["T", "Ta", "Tak", "Take"], "Take"),
        (["Take", "Take 2", "Take [1] 2"], "Take [1] 2"),
        (["1", "10", " ml"], "110 ml"),
        (["no", "no"], "nono"),
    ],
)
def test_pieces_that_hold_the_answer_so_far(pieces, answer):
    assert fed(APP, *(sse({"code": 0, "data": {"answer": piece}}) for piece in pieces)).close() == answer


def test_a_replacement_is_the_answer_but_not_its_first_token():
    stream = fed(APP, dify("message", answer=DECOY), dify("message_replace", answer="Ask a nurse"))
    assert (stream.close(), stream.pace().first) == ("Ask a nurse", 0)


def test_bare_text_and_tokens_that_look_like_json():
    assert fed(APP, b"d", b"o \xe0\xa4", b"\xa8\n").close() == "do न\n"
    assert fed(APP, sse("5"), sse(" true"), sse(" [1]"), sse(' "')).close() == '5 true [1] "'


@pytest.mark.parametrize(
    "error",
    [
        sse({"detail": "down"}, "error"),
        sse("down", "stream_error"),
        sse("[ERROR] down"),
        sse({"error": "down"}),
        sse({"status": "error", "message": "down"}),
        typed("error", errorText="down"),
        typed("RUN_ERROR", message="down"),
        typed("abort", error="down"),
        dify("workflow_finished", data={"status": "failed", "error": "down"}),
        sse({"code": 500, "message": "down", "data": {"answer": "down"}}),
    ],
    ids=bytes.decode,
)
def test_an_error_event_is_an_error(error):
    with pytest.raises(Failure, match=r"reported an error: .*down"):
        fed(APP, sse("Take", "token"), error, DONE).close()


def test_a_stream_that_promised_an_end_must_give_it():
    with pytest.raises(Failure, match='without "done": true'):
        fed(APP, ndjson(response="Take", done=False)).close()


@pytest.mark.parametrize(
    ("said", "body", "finish"),
    [
        (sse({"chunks": [DECOY]}, "sources") + sse("", "done"), "", "stop"),
        (sse({"citations": [DECOY]}), "", "unannounced"),
        (sse({"t": "Take"}, "frag") + sse("", "done"), '{"t": "Take"}\n', "unread"),
    ],
    ids=["named sources", "sources", "unknown"],
)
def test_streams_with_no_answer(said, body, finish):
    stream = fed(APP, said)
    assert (stream.close(), stream.record()) == (body, {"finish": finish})


def described(**keys):
    return Reading(keys=StreamKeys.from_typed(keys, Path()))


def test_keys_describe_any_other():
    reading = described(event="frag", text="$.p.t", error={"json": "$.rc", "equals": 7}, end="bye")
    said = [sse({"p": {"t": DECOY}}, "token"), *(sse({"p": {"t": word}}, "frag") for word in WORDS)]
    assert fed(reading, *said, sse("", "bye")).close() == ANSWER
    with pytest.raises(Failure, match=r"without `stream\.end`"):
        fed(reading, *said, sse("", "done")).close()
    with pytest.raises(Failure, match="reported an error"):
        fed(reading, *said, sse({"rc": 7}, "note"))
    assert fed(described(cumulative=True), sse("Bake"), sse("Take 2")).close() == "Take 2"
    assert fed(described(cumulative=False), sse("100"), sse("1000")).close() == "1001000"


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"stream": {"txt": "$.a"}}, "text"),
        ({"stream": {"text": "$["}}, "not a JSONPath"),
        ({"stream": {"end": {"status": 200}}}, "told by its name"),
        ({"stream": False, "protocol": "openai-chat"}, "json: {stream: false}"),
    ],
)
def test_keys_that_make_no_sense(keys, problem):
    with pytest.raises(ValidationError, match=problem):
        Load.from_typed({"url": "http://app/", "rate": "1/s"} | keys, Path())


@pytest.mark.parametrize(
    ("media_type", "pieces", "reading", "body"),
    [
        ("text/event-stream", [b"Take", b" 2"], APP, "Take 2"),
        ("text/plain", [sse("Take"), sse(" 2")], APP, "Take 2"),
        ("application/json", [ndjson(text="Take"), ndjson(text=" 2")], APP, "Take 2"),
        ("application/json", [ndjson(text="Take")], APP, None),
        ("text/plain", [b"Take", b" 2"], APP, None),
        ("text/plain", [b"Take", b" 2"], described(), "Take 2"),
        ("text/event-stream", [sse("Take")], None, None),
    ],
)
def test_which_replies_are_streams(media_type, pieces, reading, body):
    parser = ReplyParser("POST", reading)
    for piece in [f"HTTP/1.1 200 OK\r\nContent-Type: {media_type}\r\n\r\n".encode(), *pieces, b""]:
        parser.feed(piece)
    assert parser.reply().body == (body or b"".join(pieces).decode())
    assert (parser.stream is None) == (body is None)
