"""`builtin: replay`: gives each request the reply that was recorded for it, at the same pace."""

import asyncio
import base64
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator

from aiohttp import web

from testbed.builtin.fingerprints import METHOD_AND_PATH, fingerprint
from testbed.builtin.refusals import Refusal, error_body, provider_of
from testbed.builtin.resending import Cut, resend
from testbed.builtin.serving import read_settings, serve
from testbed.history.exchanges import Exchange
from testbed.wire.stand_ins import Settings, remark

_NO_RECORDING = 404  # No SDK tries again after this.
_MOST_DOUBTS = 5

Key = frozenset[tuple[str, str]]


class Replayer:
    def __init__(self, settings: Settings) -> None:
        self._name, script = settings["name"], settings["script"]
        self._ignored = {spelling for name in script["ignore"] for spelling in (name, f"?{name}")}
        self._replies: dict[Key, deque[Exchange]] = defaultdict(deque)
        for exchange in script["exchanges"]:
            self._replies[self._key(exchange["request"])].append(exchange)
        self._doubted: set[str] = set()

    def _key(self, parts: dict[str, str]) -> Key:
        return frozenset(part for part in parts.items() if part[0] not in self._ignored)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        await request.read()
        began, key = time.monotonic(), self._key(await fingerprint(request))
        if key not in self._replies:
            return self._refuse(request, key)
        exchange = self._replies[key][0]
        self._replies[key].rotate(-1)
        body = exchange["body"].encode() if "body" in exchange else base64.b64decode(exchange["base64"])

        async def pieces() -> AsyncIterator[bytes]:
            at, timed = 0, exchange["pieces"] or [(0, 0)]
            for number, (due, size) in enumerate(timed, start=1):
                await asyncio.sleep(began + due - time.monotonic())
                yield body[at : None if number == len(timed) else at + size]
                at += size
            if exchange["is_cut"]:
                raise Cut

        await asyncio.sleep(began + exchange["after"] - time.monotonic())
        size = None if exchange["is_cut"] or request.method == "HEAD" else len(body)
        return await resend(request, exchange["status"], exchange["headers"].items(), size, pieces())

    def _refuse(self, request: web.Request, key: Key) -> web.Response:
        path = {part for part in key if part[0] == METHOD_AND_PATH}
        differences = (sorted({name for name, _ in key ^ other}) for other in self._replies if path <= other)
        nearest = min(differences, key=len, default=None)
        why = f"the nearest differs in {', '.join(nearest)}" if nearest else "none has that path"
        detail = f"{self._name} has no recording of a request to {request.method} {request.path[:200]}: {why}"
        if detail not in self._doubted and len(self._doubted) < _MOST_DOUBTS:
            self._doubted.add(detail)
            remark("doubt", "no_recording", detail)
        provider = provider_of(request.path, [name.lower() for name in request.headers])
        body = error_body(provider, Refusal(f"no_recording: {detail}", _NO_RECORDING))
        return web.json_response(body, status=_NO_RECORDING)


if __name__ == "__main__":
    given = read_settings()
    serve(Replayer(given).handle, given)
