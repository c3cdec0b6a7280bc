"""Makes an HTTP request from a step and a row."""

from collections.abc import Callable
from typing import NamedTuple, Self
from urllib.parse import quote, urlsplit

from testbed.spec.requests import PLACEHOLDER, Step
from testbed.spec.streams import StreamKeys
from testbed.spec.urls import CONTROL_CHARACTER, port_of, uses_tls
from testbed.workload.arrivals.routes import WITH_BODY, takes_body
from testbed.workload.bodies import body_of
from testbed.workload.links import as_typed_in_url, linked_target
from testbed.workload.placeholders import Placeholders, Values
from testbed.workload.protocols import PROTOCOLS
from testbed.workload.streams.excerpts import NOTHING, Sought
from testbed.workload.streams.stream import Reading


class Server(NamedTuple):
    host: str
    port: int
    tls: bool
    ca: str | None

    @classmethod
    def of(cls, step: Step) -> Self:
        return cls(urlsplit(step.url).hostname or "", port_of(step.url), uses_tls(step.url), step.ca)


class HttpRequest(NamedTuple):
    server: Server
    method: str
    message: bytes
    reading: Reading | None  # None where its reply is never read as a stream.


def _for_url(text: str) -> str:
    return quote(text, safe="")


def for_header(text: str) -> str:
    return CONTROL_CHARACTER.sub(lambda match: _for_url(match[0]), text)


def target_of(url: str, placeholders: Placeholders) -> Callable[[Values], str]:
    """Its path and query."""
    parts = urlsplit(url)
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    fill = placeholders.text(target, _for_url, as_typed_in_url)
    if not (first := PLACEHOLDER.match(target, 1)):
        return fill
    name, rest = first[1].strip(), placeholders.text(target[first.end() :], _for_url, as_typed_in_url)

    def follow(values: Values) -> str:
        """A path that begins with a saved link goes where that leads."""
        link = linked_target(values.saved.get(name)) if name != "input" else None
        if link is None:
            return fill(values)
        more = rest(values)
        return link + ("&" + more[1:] if "?" in link and more.startswith("?") else more)

    return follow


class HttpTemplate:
    """Parsed once, as `render` runs for every request. Both raise ValueError for what cannot be filled."""

    def __init__(self, step: Step, keep_alive: bool = False, sought: Sought = NOTHING) -> None:
        protocol = PROTOCOLS[step.protocol]
        step = protocol.as_http(step)
        keys = StreamKeys() if step.stream is True else step.stream
        self._reading = reading = None if keys is False else Reading(protocol.chat, keys, sought)
        self.placeholders = placeholders = Placeholders()
        url = urlsplit(step.url)
        self.server = Server.of(step)
        self._target = target_of(step.url, placeholders)

        headers = {"Host": url.netloc, "User-Agent": "lowres-testbed", "Accept": "*/*"}
        # A server that compresses a stream may hold its pieces back.
        headers["Accept-Encoding"] = "identity" if reading and reading.is_certain else "gzip"
        if not keep_alive:
            headers["Connection"] = "close"
        given = {name.lower() for name in step.headers}
        headers = {name: value for name, value in headers.items() if name.lower() not in given} | step.headers
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._headers = placeholders.text(lines, for_header)
        self._is_typed = "content-type" in given
        self._body = body_of(step, placeholders)
        self._method = step.method or ("GET" if self._body is None else "POST")

    def render(self, values: Values) -> HttpRequest:
        method, target, make_body = self._method, self._target(values), self._body
        if values.route is not None:
            recorded, _, target = values.route.partition(" ")
            method, make_body = recorded or method, make_body if takes_body(values.route) else None
        head = f"{method} {target} HTTP/1.1\r\n{self._headers(values)}"
        body = b""
        if make_body is not None:
            kind, body = make_body(values)
            head += "" if self._is_typed else f"Content-Type: {kind}\r\n"
        if make_body is not None or method in WITH_BODY:
            head += f"Content-Length: {len(body)}\r\n"
        return HttpRequest(self.server, method, f"{head}\r\n".encode() + body, self._reading)
