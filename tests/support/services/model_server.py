"""Answers at once in the dialects of Ollama and llama-server. Each letter of a prompt is a token.

As a program, it listens on Ollama's port, and MODEL_FILE is its model.
"""

import asyncio
import json
import os

from aiohttp import web


async def stream(request, kind, lines):
    reply = web.StreamResponse(headers={"Content-Type": kind})
    await reply.prepare(request)
    for line in lines:
        await reply.write(line.encode())
    return reply


def events(request, values, *last):
    lines = [f"data: {text}\n\n" for text in (*map(json.dumps, values), *last)]
    return stream(request, "text/event-stream", lines)


async def native(request, body, prompt, count):
    last = {"response": "", "done": True, "prompt_eval_count": prompt, "eval_count": count}
    last |= {f"{name}_duration": 1 for name in ("total", "load", "prompt_eval", "eval")}
    if body.get("stream") is False:
        return web.json_response(last | {"response": "x" * count})
    together = count if "tools" in body else 1  # As for a call to a tool.
    pieces = [*[{"response": "x" * together, "done": False}] * (count // together), last]
    return await stream(request, "application/x-ndjson", [json.dumps(piece) + "\n" for piece in pieces])


async def completion(request, body, prompt, count):
    timings = {"cache_n": 0, "prompt_n": prompt, "prompt_ms": 0.5, "predicted_n": count}
    timings |= {"predicted_ms": 0.5, "predicted_per_second": 1e4}
    if not body.get("stream"):
        return web.json_response({"content": "x" * count, "timings": timings})
    return await events(request, [*[{"content": "x"}] * count, {"content": "", "timings": timings}])


async def openai(request, body, prompt, count):
    usage = {"usage": {"prompt_tokens": prompt, "completion_tokens": count}}
    if not body.get("stream"):
        return web.json_response({"choices": [{"message": {"content": "x" * count}}]} | usage)
    pieces = [{"choices": [{"delta": {"content": "x"}}]}] * count
    pieces += [{"choices": [{"delta": {}, "finish_reason": "stop"}]}]
    asked = body.get("stream_options", {}).get("include_usage")
    return await events(request, pieces + [{"choices": []} | usage] * bool(asked), "[DONE]")


class ModelServer:
    def __init__(self, model):
        self.model, self.loaded = str(model), []
        self.delay = 0  # What it takes over a prompt.
        self.template = 0  # The tokens that it adds to one.
        self.app = web.Application()
        self.app.add_routes([web.get("/{path:.*}", self.describe), web.post("/{path:.*}", self.answer)])

    async def describe(self, request):
        properties = {"model_path": self.model, "total_slots": 2}
        return web.json_response(properties if request.path == "/props" else {"models": self.loaded})

    async def answer(self, request):
        body = await request.json()
        if body.get("model") == "absent":
            return web.json_response({"error": "no such model"}, status=404)
        if request.path == "/api/show" and body["model"] == "secret":
            return web.json_response({}, status=403)
        if request.path == "/api/show":
            return web.json_response({"modelfile": f"# FROM a name\nFROM {self.model}\n"})
        self.asked = body
        if "format" in body:
            return web.json_response({"error": "no such format"}, status=400)
        await asyncio.sleep(self.delay)
        self.loaded = [{"name": f"{body.get('model')}:latest"}]
        texts = body.get("prompt") or body.get("input") or body["messages"][-1]["content"]
        prompt = self.template + len("".join(texts))
        if request.path == "/api/embed":
            return web.json_response(
                {"embeddings": [[0.5]], "total_duration": 1, "prompt_eval_count": prompt}
            )
        dialect = {"/api/generate": native, "/completion": completion}.get(request.path, openai)
        return await dialect(request, body, prompt, body.get("max_tokens", 3))


if __name__ == "__main__":
    web.run_app(ModelServer(os.environ["MODEL_FILE"]).app, host="0.0.0.0", port=11434)
