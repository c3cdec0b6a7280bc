"""Which of the active `http` faults hit a call, and the replies that they make up."""

import asyncio
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from http.client import responses
from random import Random
from urllib.parse import unquote, urlsplit

import h11

from testbed.builtin.refusals import NO_LIMIT, Allowance, Refusal, error_body, limit_headers, provider_of

_NO_BODY = (204, 304)
_FRAMING = (b"content-length", b"transfer-encoding", b"content-encoding", b"connection", b"etag")


@dataclass(eq=False)
class ActiveFault:
    seed: str
    path: str
    share: float
    status: int | None
    retry_after: float | None
    body: str | None
    headers: dict[str, str]
    delay: float | None
    cut_after: int | None
    stall_after: int | None
    as_provider: bool = False
    touched: Counter[str] = field(default_factory=lambda: Counter(calls=0))
    lifted: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        self._random = Random(self.seed)

    def draw(self, target: str) -> bool:
        path = unquote(target.partition("?")[0] if target.startswith("/") else urlsplit(target).path)
        pattern = self.path.rstrip("/")
        covers = fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*")
        return covers and self._random.random() < self.share

    def refusal(self, request: h11.Request) -> bytes:
        status = self.status or 200
        text, more = self._as_provider(request, status) if self.as_provider else (self.body or "", {})
        body = text.encode()
        headers = [(b"Content-Type", _media_type(body)), (b"Content-Length", b"%d" % len(body))]
        headers += [(name.encode(), value.encode()) for name, value in more.items()]
        if self.retry_after is not None:
            headers.append((b"Retry-After", b"%d" % self.retry_after))
        return _message(status, self._with_own(headers), b"" if request.method == b"HEAD" else body)

    def _as_provider(self, request: h11.Request, status: int) -> tuple[str, dict[str, str]]:
        path = request.target.decode("latin-1").partition("?")[0]
        provider = provider_of(unquote(path), [name.decode() for name, _ in request.headers])
        refusal = Refusal(f"{responses.get(status, 'Error')} (a fault of the test)", status, self.retry_after)
        spent = Allowance(NO_LIMIT, 0, self.retry_after or 0)
        return json.dumps(error_body(provider, refusal)), limit_headers(
            provider, spent
        ) if status == 429 else {}

    def replacement(self, status: int, headers: Iterable[tuple[bytes, bytes]], *, head_only: bool) -> bytes:
        """The service's own status and headers, with this fault's body."""
        body = b"" if status in _NO_BODY else (self.body or "").encode()
        kept = [(name, value) for name, value in headers if name.lower() not in _FRAMING]
        kept += [(b"Content-Length", b"%d" % len(body)), (b"Connection", b"close")]
        return _message(status, self._with_own(kept), b"" if head_only else body)

    def _with_own(self, headers: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
        own = [(name.encode(), value.encode()) for name, value in self.headers.items()]
        names = {name.lower() for name, _ in own}
        return [header for header in headers if header[0].lower() not in names] + own


def _media_type(body: bytes) -> bytes:
    if body.startswith((b"{", b"[")):
        return b"application/json"
    is_html = body.lstrip().lower().startswith((b"<!doctype html", b"<html"))
    return b"text/html; charset=utf-8" if is_html else b"text/plain; charset=utf-8"


def _message(status: int, headers: list[tuple[bytes, bytes]], body: bytes) -> bytes:
    lines = [f"HTTP/1.1 {status} {responses.get(status, 'Error')}".encode(), *map(b": ".join, headers)]
    return b"\r\n".join([*lines, b"", body])


class Call:
    """Each fault is drawn once for a call, even one that begins while the reply is under way."""

    def __init__(self, target: str, active: dict[int, ActiveFault]) -> None:
        self._target, self._active = target, active
        self._drawn: dict[ActiveFault, bool] = {}

    def hits(self) -> list[ActiveFault]:
        """The active faults that hit it, in the order in which they began."""
        for fault in self._active.values():
            if fault not in self._drawn:
                self._drawn[fault] = fault.draw(self._target)
        return [fault for fault in self._active.values() if self._drawn[fault]]
