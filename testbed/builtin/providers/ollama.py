"""Ollama's own API."""

import json
import time
from collections.abc import AsyncIterator, Callable
from datetime import UTC, datetime

from testbed.builtin.asking import (
    ANY_OBJECT,
    MODEL,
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
from testbed.builtin.providers.openai import messages_of
from testbed.builtin.routes import Call, Route, Stream

_DETAILS = {"format": "gguf", "family": MODEL, "parameter_size": "0B", "quantization_level": "F16"}


async def _reply(call: Call, messages: list[Message], said: Callable[[Answer, str], Json]) -> Json | Stream:
    body, began = call.body, time.monotonic()
    limit = object_at(body, "options").get("num_predict")  # Below 1, there is none.
    answer = call.model.answer(
        Asked(
            messages,
            limit if isinstance(limit, int) and limit > 0 else None,
            tools_of([object_at(tool, "function") for tool in objects_at(body, "tools")], "parameters"),
            schema=ANY_OBJECT if body.get("format") == "json" else object_at(body, "format") or None,
        )
    )

    def chunk(text: str, *, done: bool) -> Json:
        made = {"model": model_of(body), "created_at": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"}
        counts = {
            "done_reason": "length" if answer.is_cut else "stop",
            "total_duration": round((time.monotonic() - began) * 1e9),
            "load_duration": 0,
            "prompt_eval_count": answer.read,
            "prompt_eval_duration": round((answer.first_due - began) * 1e9),
            "eval_count": answer.written,
            "eval_duration": round(answer.written * answer.interval * 1e9),
        }
        return made | said(answer, text) | {"done": done} | (counts if done else {})

    async def lines() -> AsyncIterator[str]:
        if answer.tool:  # A call comes whole.
            await answer.finished()
            yield json.dumps(chunk(answer.text, done=False)) + "\n"
        else:
            async for token in answer.paced():
                yield json.dumps(chunk(token, done=False)) + "\n"
        yield json.dumps(chunk("", done=True)) + "\n"

    if body.get("stream") is not False:
        return Stream(lines(), "application/x-ndjson")
    await answer.finished()
    return chunk(answer.text, done=True)


async def chat(call: Call) -> Json | Stream:
    def said(answer: Answer, text: str) -> Json:
        if not (answer.tool and text):
            return {"message": {"role": "assistant", "content": text}}
        calls = [{"function": {"name": answer.tool, "arguments": answer.arguments}}]
        return {"message": {"role": "assistant", "content": "", "tool_calls": calls}}

    # Apps send a chat with no message to have the model loaded.
    return await _reply(call, messages_of(call.body) if call.body.get("messages") else [], said)


async def generate(call: Call) -> Json | Stream:
    system, prompt = (text_of(call.body.get(key)) for key in ("system", "prompt"))
    messages = [Message("system", system), Message("user", prompt)]
    return await _reply(call, messages, lambda _, text: {"response": text})


async def embed(call: Call) -> Json:
    vectors, read = await call.model.embed(call.body.get("input"), count_at(call.body, "dimensions"))
    return {"model": model_of(call.body), "embeddings": vectors, "prompt_eval_count": read}


async def embeddings(call: Call) -> Json:
    vectors, _ = await call.model.embed(text_of(call.body.get("prompt")), None)
    return {"embedding": vectors[0]}


async def tags(_: Call) -> Json:
    listed = {"name": MODEL, "model": MODEL, "modified_at": "1970-01-01T00:00:00Z", "digest": "0" * 64}
    return {"models": [{**listed, "size": 0, "details": _DETAILS}]}


async def show(_: Call) -> Json:
    return {"template": "", "details": _DETAILS, "model_info": {}, "capabilities": ["completion", "tools"]}


async def pull(_: Call) -> Json:
    return {"status": "success"}


async def version(_: Call) -> Json:
    return {"version": "0.12.0"}


ROUTES = [
    Route("POST", "/api/chat", chat),
    Route("POST", "/api/generate", generate),
    Route("POST", "/api/embed", embed),
    Route("POST", "/api/embeddings", embeddings),
    Route("GET", "/api/tags|/api/ps", tags, is_work=False),
    Route("POST", "/api/show", show, is_work=False),
    Route("POST", "/api/pull", pull, is_work=False),
    Route("GET", "/api/version", version, is_work=False),
]
