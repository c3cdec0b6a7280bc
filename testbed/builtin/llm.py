"""A simulated OpenAI-compatible server. It computes nothing, and keeps the timing that it is given."""

import asyncio
import base64
import hashlib
import json
import math
import re
import struct
import sys
import time
from dataclasses import dataclass
from itertools import count
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

MODEL = "simulated"
_DIMENSIONS, _MOST_DIMENSIONS, _MOST_INPUTS = 384, 8192, 2048
_LARGEST_REQUEST = 32 * 2**20
_TOKEN = re.compile(r"\s*\S+")
_PROMPT = re.compile(r"\{\{ *prompt *\}\}")
_numbers = count(1)


class BadRequest(Exception):
    pass


@dataclass(frozen=True)
class Simulation:
    ttft: float
    tokens_per_second: float
    reply: str

    async def chat(self, request: web.Request) -> web.StreamResponse:
        asked = await _read(request)
        first_token = time.monotonic() + self.ttft
        messages = asked.get("messages")
        if not isinstance(messages, list) or not messages or not all(isinstance(m, dict) for m in messages):
            raise BadRequest("`messages` must be a list of messages")
        prompt = next((_text(m) for m in reversed(messages) if m.get("role") == "user"), "")
        whole = _TOKEN.findall(_PROMPT.sub(lambda _: prompt, self.reply))
        limit = _count(asked, "max_completion_tokens") or _count(asked, "max_tokens")
        tokens = whole[:limit]
        ending = {"index": 0, "finish_reason": "stop" if len(tokens) == len(whole) else "length"}
        read = sum(len(_text(message).split()) for message in messages)
        usage = {"prompt_tokens": read, "completion_tokens": len(tokens), "total_tokens": read + len(tokens)}
        common = {"id": f"chatcmpl-{next(_numbers)}", "created": int(time.time()), "model": _model(asked)}

        async def await_token(number: int) -> None:
            await asyncio.sleep(first_token + number / self.tokens_per_second - time.monotonic())

        if not asked.get("stream"):
            await await_token(max(len(tokens) - 1, 0))
            choice = ending | {"message": {"role": "assistant", "content": "".join(tokens)}}
            whole_reply = {"object": "chat.completion", "choices": [choice], "usage": usage}
            return web.json_response(common | whole_reply)

        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})

        async def send(*choices: object, **more: object) -> None:
            chunk = common | {"object": "chat.completion.chunk", "choices": choices} | more
            await stream.write(f"data: {json.dumps(chunk)}\n\n".encode())

        await stream.prepare(request)
        await send({"index": 0, "delta": {"role": "assistant", "content": ""}, "finish_reason": None})
        for number, token in enumerate(tokens):
            await await_token(number)
            await send({"index": 0, "delta": {"content": token}, "finish_reason": None})
        await send(ending | {"delta": {}})
        if isinstance(options := asked.get("stream_options"), dict) and options.get("include_usage"):
            await send(usage=usage)
        await stream.write_eof(b"data: [DONE]\n\n")
        return stream

    async def embeddings(self, request: web.Request) -> web.Response:
        asked = await _read(request)
        due = time.monotonic() + self.ttft
        given = asked.get("input")
        is_one = isinstance(given, str) or (isinstance(given, list) and given and isinstance(given[0], int))
        inputs = [given] if is_one else given
        if not isinstance(inputs, list) or not 0 < len(inputs) <= _MOST_INPUTS:
            raise BadRequest(f"`input` must be text, or a list of up to {_MOST_INPUTS} texts")
        size = _count(asked, "dimensions") or _DIMENSIONS
        if size > _MOST_DIMENSIONS:
            raise BadRequest(f"`dimensions` is at most {_MOST_DIMENSIONS}")
        texts = [re.findall(r"\w+", str(text).casefold()) for text in inputs]
        vectors: list[Any] = [_embedding(words, size) for words in texts]
        if asked.get("encoding_format") == "base64":
            vectors = [base64.b64encode(struct.pack(f"<{size}f", *vector)).decode() for vector in vectors]
        data = [{"object": "embedding", "index": i, "embedding": v} for i, v in enumerate(vectors)]
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), sum(map(len, texts)))
        await asyncio.sleep(due - time.monotonic())
        return web.json_response({"object": "list", "data": data, "model": _model(asked), "usage": usage})


def _embedding(words: list[str], size: int) -> list[float]:
    """Hashed word counts, so that texts which share words lie close and retrieval still finds something."""
    vector = [0.0] * size
    for word in words or [""]:
        vector[int.from_bytes(hashlib.blake2b(word.encode(), digest_size=4).digest()) % size] += 1
    length = math.hypot(*vector)
    return [value / length for value in vector]


async def _read(request: web.Request) -> dict[str, Any]:
    try:
        asked = json.loads(await request.read())
    except (ValueError, RecursionError) as error:
        raise BadRequest("the body is not JSON") from error
    if not isinstance(asked, dict):
        raise BadRequest("the body must be a JSON object")
    return asked


def _count(asked: dict[str, Any], key: str) -> int | None:
    value = asked.get(key)
    if value is not None and (not isinstance(value, int) or value < 1):
        raise BadRequest(f"`{key}` must be a whole number above 0")
    return value


def _model(asked: dict[str, Any]) -> object:
    return asked.get("model") or MODEL


def _text(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    if isinstance(content, list):
        return " ".join(str(part["text"]) for part in content if isinstance(part, dict) and "text" in part)
    return str(content)


async def _models(_: web.Request) -> web.Response:
    model = {"id": MODEL, "object": "model", "created": 0, "owned_by": "testbed"}
    return web.json_response({"object": "list", "data": [model]})


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except BadRequest as error:
        status, message = 400, str(error)
    except web.HTTPClientError as error:
        status, message = error.status, f"{request.method} {request.path}: {error.reason}"
    problem = {"message": message, "type": "invalid_request_error", "param": None, "code": None}
    return web.json_response({"error": problem}, status=status)


def serve(host: str, port: int, **settings: Any) -> None:
    simulation = Simulation(**settings)
    app = web.Application(middlewares=[_errors_as_json], client_max_size=_LARGEST_REQUEST)
    for prefix in ("/v1", ""):
        app.router.add_post(f"{prefix}/chat/completions", simulation.chat)
        app.router.add_post(f"{prefix}/embeddings", simulation.embeddings)
        app.router.add_get(f"{prefix}/models", _models)
    app.router.add_get("/health", _models)
    web.run_app(app, host=host, port=port, backlog=4096, handler_cancellation=True, shutdown_timeout=0)


if __name__ == "__main__":
    serve(**json.loads(sys.argv[1]))
