"""`builtin: llm`: serves the stand-in model in each provider's API."""

import math
import re
import time
from contextlib import nullcontext

from aiohttp import web

from testbed.builtin.asking import parse_body
from testbed.builtin.capacity import Overloaded, RateLimit, Slots
from testbed.builtin.model import Model
from testbed.builtin.providers import anthropic, gemini, ollama, openai, openai_responses
from testbed.builtin.refusals import OVERLOADED, Provider, Refusal, error_body, limit_headers, provider_of
from testbed.builtin.routes import Call, Route, Stream
from testbed.builtin.serving import read_settings, serve
from testbed.wire.stand_ins import Settings

_ROUTES: dict[Provider, list[Route]] = {
    "openai": [*openai.ROUTES, *openai_responses.ROUTES],
    "anthropic": anthropic.ROUTES,
    "gemini": gemini.ROUTES,
    "ollama": ollama.ROUTES,
}


class Server:
    def __init__(self, settings: Settings) -> None:
        simulation = settings["simulation"]
        self._model = Model(settings)
        self._slots = Slots(simulation["slots"], simulation["queue"])
        self._limit = RateLimit(simulation["rate_limit"])

    async def handle(self, request: web.Request) -> web.StreamResponse:
        provider = provider_of(request.path, [name.lower() for name in request.headers])
        try:
            return await self._reply(request, provider)
        except Refusal as error:
            refusal = error
        except Overloaded:
            refusal = Refusal("Overloaded: every slot is busy, and the queue is full", OVERLOADED[provider])
        except web.HTTPClientError as error:
            refusal = Refusal(error.reason, error.status)
        except RecursionError:
            refusal = Refusal("the body is nested too deeply")
        headers = limit_headers(provider, self._limit.allowance)
        if refusal.retry_after is not None:
            headers["Retry-After"] = str(math.ceil(refusal.retry_after))
        return web.json_response(error_body(provider, refusal), status=refusal.status, headers=headers)

    async def _reply(self, request: web.Request, provider: Provider) -> web.StreamResponse:
        route, named = _route(request, provider)
        body = parse_body(await request.read()) if route.method == "POST" else {}
        if route.is_work:
            self._limit.take(time.monotonic())
        headers = limit_headers(provider, self._limit.allowance)
        async with self._slots.taken() if route.is_work else nullcontext():
            reply = await route.reply(Call(self._model, body, named, request.query))
            if not isinstance(reply, Stream):
                return web.json_response(reply, headers=headers)
            stream = web.StreamResponse(headers=headers | {"Content-Type": reply.media_type})
            await stream.prepare(request)
            async for frame in reply.frames:
                await stream.write(frame.encode())
        return stream


def _route(request: web.Request, provider: Provider) -> tuple[Route, str]:
    """And the model that its path names."""
    method = "GET" if request.method == "HEAD" else request.method
    # A header may have misled: some gateways send every provider's.
    for route in (*_ROUTES[provider], *_ROUTES["openai"]):
        if route.method == method and (found := re.search(f"(?:{route.path})$", request.path)):
            return route, found.groupdict().get("model", "")
    raise Refusal(f"{request.method} {request.path}: the stand-in has no such path", 404)


if __name__ == "__main__":
    given = read_settings()
    serve(Server(given).handle, given)
