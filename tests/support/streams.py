"""Made-up streams, fed to the real reader."""

import json

from testbed.workload.protocols import ollama_chat, openai_chat
from testbed.workload.streams.stream import Reading, Stream

OPENAI, OLLAMA, APP = Reading(openai_chat.CHAT), Reading(ollama_chat.CHAT), Reading()
DONE = b"data: [DONE]\n\n"


def sse(data="", name=None):
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    return (f"event: {name}\n" * bool(name) + f"data: {text}\n\n").encode()


def chunk(finish=None, model="big", **delta):
    return sse({"model": model, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def ndjson(**fields):
    return json.dumps(fields).encode() + b"\n"


def fed(reading, *pieces):
    """Each piece arrives a second after the last, unless it is given with its time."""
    stream = Stream(reading)
    for at, data in (piece if isinstance(piece, tuple) else (at, piece) for at, piece in enumerate(pieces)):
        stream.feed(data, at)
    return stream
