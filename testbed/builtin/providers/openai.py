"""OpenAI's chat completions, completions, embeddings and models."""

import base64
import struct
from collections.abc import AsyncIterator
from typing import Any

from testbed.builtin.asking import (
    ANY_OBJECT,
    MODEL,
    TOOL,
    Asked,
    Json,
    Message,
    count_at,
    model_of,
    object_at,
    objects_at,
    text_of,
    tools_of,
)
from testbed.builtin.model import Answer
from testbed.builtin.routes import Call, Route, Stream, data_frame


def messages_of(body: Json) -> list[Message]:
    listed = objects_at(body, "messages", required=True)
    return [Message(TOOL if m.get("role") == "function" else str(m.get("role")), text_of(m)) for m in listed]


def schema_of(wanted: Json) -> Json | None:
    if wanted.get("type") not in ("json_object", "json_schema"):
        return None
    return object_at(object_at(wanted, "json_schema") or wanted, "schema") or ANY_OBJECT


def _asked(body: Json) -> Asked:
    named = object_at(object_at(body, "tool_choice"), "function").get("name")
    declared = [object_at(tool, "function") for tool in objects_at(body, "tools")]
    return Asked(
        messages_of(body),
        count_at(body, "max_completion_tokens") or count_at(body, "max_tokens"),
        [] if body.get("tool_choice") == "none" else tools_of(declared, "parameters", only=[named]),
        bool(named) or body.get("tool_choice") == "required",
        schema_of(object_at(body, "response_format")),
    )


def _usage(answer: Answer) -> Json:
    read, written = answer.read, answer.written
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _choice(answer: Answer | None, **said: object) -> Json:
    """`answer` is given for the last."""
    reason = answer and ("tool_calls" if answer.tool else "length" if answer.is_cut else "stop")
    return {"choices": [{"index": 0, **said, "finish_reason": reason}]}


def _message(answer: Answer, text: str, **place: int) -> Json:
    if answer.tool is None:
        return {"role": "assistant", "content": text}
    function = {"name": answer.tool, "arguments": text}
    call = {**place, "id": f"call_{answer.number}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def _stream(body: Json, common: Json, answer: Answer, chunks: AsyncIterator[Json]) -> Stream:
    async def frames() -> AsyncIterator[str]:
        async for chunk in chunks:
            yield data_frame(common | chunk)
        if object_at(body, "stream_options").get("include_usage"):
            yield data_frame(common | {"choices": [], "usage": _usage(answer)})
        yield "data: [DONE]\n\n"

    return Stream(frames())


async def chat(call: Call) -> Json | Stream:
    answer = call.model.answer(_asked(call.body))
    common = {"id": f"chatcmpl-{answer.number}", "created": answer.created, "model": model_of(call.body)}

    async def chunks() -> AsyncIterator[Json]:
        yield _choice(None, delta=_message(answer, "", index=0))
        async for token in answer.paced():
            arguments = {"tool_calls": [{"index": 0, "function": {"arguments": token}}]}
            yield _choice(None, delta=arguments if answer.tool else {"content": token})
        yield _choice(answer, delta={})

    if call.body.get("stream"):
        return _stream(call.body, common | {"object": "chat.completion.chunk"}, answer, chunks())
    await answer.finished()
    said = _choice(answer, message=_message(answer, answer.text))
    return common | {"object": "chat.completion"} | said | {"usage": _usage(answer)}


async def completions(call: Call) -> Json | Stream:
    body = call.body
    answer = call.model.answer(
        Asked([Message("user", text_of(body.get("prompt")))], count_at(body, "max_tokens"))
    )
    common = {"id": f"cmpl-{answer.number}", "object": "text_completion", "created": answer.created}
    common["model"] = model_of(body)

    async def chunks() -> AsyncIterator[Json]:
        async for token in answer.paced():
            yield _choice(None, text=token, logprobs=None)
        yield _choice(answer, text="", logprobs=None)

    if body.get("stream"):
        return _stream(body, common, answer, chunks())
    await answer.finished()
    return common | _choice(answer, text=answer.text, logprobs=None) | {"usage": _usage(answer)}


async def embeddings(call: Call) -> Json:
    vectors: list[Any]
    vectors, read = await call.model.embed(call.body.get("input"), count_at(call.body, "dimensions"))
    if call.body.get("encoding_format") == "base64":
        vectors = [base64.b64encode(struct.pack(f"<{len(v)}f", *v)).decode() for v in vectors]
    data = [{"object": "embedding", "index": i, "embedding": v} for i, v in enumerate(vectors)]
    usage = {"prompt_tokens": read, "total_tokens": read}
    return {"object": "list", "data": data, "model": model_of(call.body), "usage": usage}


async def model(call: Call) -> Json:
    return {"id": call.named or MODEL, "object": "model", "created": 0, "owned_by": "testbed"}


async def models(call: Call) -> Json:
    return {"object": "list", "data": [await model(call)]}


ROUTES = [
    Route("POST", "/chat/completions", chat),
    Route("POST", "/completions", completions),
    Route("POST", "/embeddings", embeddings),
    Route("GET", "/models|^/health|^/", models, is_work=False),
    Route("GET", "/models/(?P<model>.+)", model, is_work=False),
]
