"""The relay of an `external` URL that has `record: true`."""

import asyncio
import base64
import json
import re
import sys
import time
from collections.abc import AsyncIterator
from contextlib import suppress

import aiohttp
from aiohttp import web

from testbed.builtin.fingerprints import CREDENTIAL, IN_A_URL, fingerprint
from testbed.builtin.resending import OF_ONE_HOP, Cut, hang_up, resend
from testbed.builtin.serving import application
from testbed.hiding.finding import names_a_secret, secrets_in
from testbed.history.exchanges import Exchange
from testbed.rig.network.call_heads import route_of
from testbed.rig.proxies.relay import Relay, listeners_for
from testbed.rig.proxies.sockets import BACKLOG
from testbed.trust import client_context
from testbed.wire.proxies import RelayOut
from testbed.wire.stand_ins import remark, tell

_LARGEST_REPLY = 16 * 2**20
_TIMEOUTS = aiohttp.ClientTimeout(total=None, connect=120, sock_read=900)
_SHORTEST_SECRET = 8
# What an endpoint hands out, as a field of JSON or in a signed URL. A model's `token` is a short word.
_ISSUED = re.compile(
    rf'"(?:{CREDENTIAL})"\s*:\s*"((?:[^"\\]|\\.)+)|"(?:token|jwt)"\s*:\s*"([\w.+/=~-]{{20,}})'
    rf'|(?:[?&]|\\u0026|^)(?:{IN_A_URL})=([^&"\\\s]{{8,}})'.encode(),
    re.IGNORECASE,
)


def without_credentials(content: bytes, sent: list[bytes]) -> bytes:
    """Of the same length, so that its pieces still fit it."""
    for secret in sent:
        content = content.replace(secret, b"*" * len(secret))

    def masked(found: re.Match[bytes]) -> bytes:
        return found[0][: found.start(found.lastindex or 0) - found.start()].ljust(len(found[0]), b"*")

    return _ISSUED.sub(masked, content)


def _credentials_of(request: web.Request, body: bytes) -> list[bytes]:
    found = [secret for secret, _ in secrets_in([dict(request.headers), dict(request.query)], by_look=False)]
    sent = [secret.encode(errors="surrogateescape") for secret in found]
    sent += [match[match.lastindex or 0] for match in _ISSUED.finditer(body)]
    return sorted((secret for secret in sent if len(secret) >= _SHORTEST_SECRET), key=len, reverse=True)


class Taking:
    """One reply. It is read at the endpoint's pace and to its end, whatever the link or the caller does."""

    def __init__(self, reply: aiohttp.ClientResponse, began: float) -> None:
        self.reply, self._began = reply, began
        self._after = self._elapsed()
        self._pieces: list[tuple[float, bytes]] = []
        self._to_caller: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._size, self._is_cut = 0, False

    def _elapsed(self) -> float:
        return round(time.monotonic() - self._began, 4)

    async def read(self) -> bool:
        """Whether it was small enough to keep."""
        try:
            async for piece in self.reply.content.iter_any():
                self._size += len(piece)
                self._to_caller.put_nowait(piece)
                if self._size > _LARGEST_REPLY:
                    return False
                self._pieces.append((self._elapsed(), piece))
        except (aiohttp.ClientError, TimeoutError):
            self._is_cut = True
        finally:
            self._pieces.append((self._elapsed(), b""))  # A stream may end long after its last piece.
            self._to_caller.put_nowait(None)
        return True

    async def pieces(self) -> AsyncIterator[bytes]:
        while (piece := await self._to_caller.get()) is not None:
            yield piece
        if self._is_cut:
            raise Cut
        try:
            async for piece in self.reply.content.iter_any():  # The rest of one that is too large.
                yield piece
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Cut from error

    def exchange(self, route: str, parts: dict[str, str], sent: list[bytes]) -> Exchange:
        exchange = Exchange(
            url=route,
            request=parts,
            status=self.reply.status,
            headers={
                name: without_credentials(value.encode(errors="replace"), sent).decode(errors="replace")
                for name, value in self.reply.headers.items()
                if not names_a_secret(name)
            },
            after=self._after,
            pieces=[(t, len(piece)) for t, piece in self._pieces],
            is_cut=self._is_cut,
        )
        body = without_credentials(b"".join(piece for _, piece in self._pieces), sent)
        try:
            exchange["body"] = body.decode()
        except UnicodeDecodeError:
            exchange["base64"] = base64.b64encode(body).decode()
        return exchange


class Recorder:
    def __init__(self, order: RelayOut, name: str, session: aiohttp.ClientSession) -> None:
        self._name, self._session, self._relay = name, session, Relay(order)
        to = order["readdress"]
        self._base = f"{'https' if order['tls'] else 'http'}://{to['authority']}{to['prefix']}"

    async def handle(self, request: web.Request) -> web.StreamResponse:
        body = await request.read()
        left_out = (*OF_ONE_HOP, "host", "expect", "accept-encoding")
        headers = [header for header in request.headers.items() if header[0].lower() not in left_out]
        coding = "gzip" if "gzip" in request.headers.get("Accept-Encoding", "") else "identity"
        began = time.monotonic()
        try:
            reply = await self._session.request(
                request.method,
                type(request.url)(self._base + request.rel_url.raw_path_qs, encoded=True),
                headers=[*headers, ("Accept-Encoding", coding)],
                data=body or None,
                allow_redirects=False,
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            # Only an OSError is sure not to quote the URL, which may hold a key.
            cause = error if isinstance(error, OSError) else OSError(type(error).__name__)
            print(self._relay.complaint(cause), file=sys.stderr)
            hang_up(request)
            return web.Response(status=502)
        taking = Taking(reply, began)
        reader = asyncio.create_task(self._save(taking, request, body))
        try:
            with suppress(ConnectionError):  # The caller has gone.
                return await resend(
                    request, reply.status, reply.headers.items(), reply.content_length, taking.pieces()
                )
            return web.Response(status=502)
        finally:
            await reader
            reply.release()

    async def _save(self, taking: Taking, request: web.Request, body: bytes) -> None:
        route = route_of(f"{request.method} {request.rel_url.raw_path}".encode()) or request.method
        if await taking.read():
            exchange = taking.exchange(route, await fingerprint(request), _credentials_of(request, body))
            tell({"type": "exchange", "service": self._name, **exchange})
        else:
            limit = f"{_LARGEST_REPLY // 2**20} MB"
            remark(
                "note", "not_recorded", f"{self._name}'s reply to {route} is over {limit}, and was not saved"
            )


async def run(order: RelayOut, name: str) -> None:
    listeners = await listeners_for(order)
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=client_context()),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=_TIMEOUTS,
        skip_auto_headers=("Accept", "Content-Type", "User-Agent"),
    ) as session:
        runner = web.AppRunner(application(Recorder(order, name, session).handle), access_log=None)
        await runner.setup()
        for listener in listeners:
            await web.SockSite(runner, listener, backlog=BACKLOG).start()
        await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(run(json.loads(sys.argv[1]), sys.argv[2]))
