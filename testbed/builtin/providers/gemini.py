"""Google's Gemini API."""

import json
import re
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
    object_at,
    objects_at,
    text_of,
    tools_of,
)
from testbed.builtin.model import Answer
from testbed.builtin.routes import Call, Route, Stream

_NAMED = r"/models/(?P<model>[^/]+)"
_USERS_OWN_KEYS = re.compile(r"parameters|.*Schema|args|response")


def _camel(data: Any) -> Any:
    """The API takes `max_output_tokens` as well as `maxOutputTokens`."""
    if isinstance(data, list):
        return list(map(_camel, data))
    if not isinstance(data, dict):
        return data
    renamed = {re.sub(r"_(\w)", lambda found: found[1].upper(), key): value for key, value in data.items()}
    return {key: value if _USERS_OWN_KEYS.fullmatch(key) else _camel(value) for key, value in renamed.items()}


def _listed(body: Json, key: str, *, required: bool = False) -> list[Json]:
    """It also takes one object for a list of one."""
    return [body[key]] if object_at(body, key) else objects_at(body, key, required=required)


def _message_of(content: Json) -> Message:
    is_result = any("functionResponse" in part for part in _listed(content, "parts"))
    return Message(TOOL if is_result else str(content.get("role") or "user"), text_of(content))


def _asked(given: Json) -> Asked:
    body = _camel(given)
    config = object_at(body, "generationConfig")
    calling = object_at(object_at(body, "toolConfig"), "functionCallingConfig")
    mode, allowed = str(calling.get("mode") or "AUTO").upper(), calling.get("allowedFunctionNames")
    declared = [each for tool in _listed(body, "tools") for each in _listed(tool, "functionDeclarations")]
    tools = tools_of(
        declared, "parameters", "parametersJsonSchema", only=allowed if isinstance(allowed, list) else ()
    )
    schema = object_at(config, "responseSchema") or object_at(config, "responseJsonSchema") or ANY_OBJECT
    messages = map(_message_of, _listed(body, "contents", required=True))
    return Asked(
        [Message("system", text_of(body.get("systemInstruction"))), *messages],
        count_at(config, "maxOutputTokens"),
        [] if mode == "NONE" else tools,
        mode == "ANY",
        schema if config.get("responseMimeType") == "application/json" else None,
    )


def _response(call: Call, answer: Answer, text: str, written: int) -> Json:
    part = (
        {"functionCall": {"name": answer.tool, "args": answer.arguments}} if answer.tool else {"text": text}
    )
    candidate: Json = {"content": {"parts": [part], "role": "model"}, "index": 0}
    if written == answer.written:
        candidate["finishReason"] = "MAX_TOKENS" if answer.is_cut else "STOP"
    usage = {"promptTokenCount": answer.read, "candidatesTokenCount": written}
    return {
        "candidates": [candidate],
        "usageMetadata": usage | {"totalTokenCount": answer.read + written},
        "modelVersion": call.named,
        "responseId": str(answer.number),
    }


async def generate(call: Call) -> Json:
    answer = call.model.answer(_asked(call.body))
    await answer.finished()
    return _response(call, answer, answer.text, answer.written)


async def stream(call: Call) -> Stream:
    answer = call.model.answer(_asked(call.body))

    async def chunks() -> AsyncIterator[str]:
        if answer.tool or not answer.tokens:  # A call comes whole.
            await answer.finished()
            yield json.dumps(_response(call, answer, "", answer.written))
            return
        written = 0
        async for token in answer.paced():
            yield json.dumps(_response(call, answer, token, written := written + 1))

    async def as_one_list() -> AsyncIterator[str]:
        before = "["
        async for chunk in chunks():
            yield before + chunk
            before = ",\r\n"
        yield "]"

    if call.query.get("alt") == "sse":
        return Stream(f"data: {chunk}\r\n\r\n" async for chunk in chunks())
    return Stream(as_one_list(), "application/json")


async def _embeddings(call: Call, requests: list[Json]) -> list[Json]:
    size = count_at(_camel(requests[0]), "outputDimensionality")
    vectors, _ = await call.model.embed([text_of(request) for request in requests], size)
    return [{"values": vector} for vector in vectors]


async def embed(call: Call) -> Json:
    return {"embedding": (await _embeddings(call, [call.body]))[0]}


async def embed_batch(call: Call) -> Json:
    return {"embeddings": await _embeddings(call, objects_at(call.body, "requests", required=True))}


async def count_tokens(call: Call) -> Json:
    return {"totalTokens": _asked(object_at(call.body, "generateContentRequest") or call.body).tokens}


async def model(call: Call) -> Json:
    name, methods = call.named or MODEL, ["generateContent", "countTokens", "embedContent"]
    return {"name": f"models/{name}", "displayName": name, "supportedGenerationMethods": methods}


async def models(call: Call) -> Json:
    return {"models": [await model(call)]}


ROUTES = [
    Route("POST", f"{_NAMED}:generateContent", generate),
    Route("POST", f"{_NAMED}:streamGenerateContent", stream),
    Route("POST", f"{_NAMED}:embedContent", embed),
    Route("POST", f"{_NAMED}:batchEmbedContents", embed_batch),
    Route("POST", f"{_NAMED}:countTokens", count_tokens, is_work=False),
    Route("GET", "/models", models, is_work=False),
    Route("GET", _NAMED, model, is_work=False),
]
