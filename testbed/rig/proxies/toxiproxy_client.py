"""Toxiproxy's own Python client, with what it lacks: a deadline, a read-back, and more than one server.

The library keeps one host and port for the whole process, sets no timeout, and takes an HTTP 500 for success.
It sends everything through the name `requests` in one of its modules, so that is where this steps in.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests
import toxiproxy
from toxiproxy.exceptions import ProxyExists

from testbed.errors import RigError
from testbed.rig.proxies.toxiproxy_program import HOW_TO_GET, toxics_lacking

DEADLINE = 10
_PROXY = "service"

_speaking: ContextVar["ToxiproxyClient"] = ContextVar("speaking")


def _send(method: str, url: str, **options: Any) -> requests.Response:
    if (client := _speaking.get(None)) is None:  # Other code in this process uses the library as it is.
        return requests.request(method, url, **options)
    return client.send(method, urlsplit(url).path, options.get("json"))


toxiproxy.api.requests = SimpleNamespace(
    get=partial(_send, "GET"), post=partial(_send, "POST"), delete=partial(_send, "DELETE")
)


class ToxicSettings(NamedTuple):
    """By Toxiproxy's own names."""

    type: str
    stream: str
    toxicity: float
    attributes: Mapping[str, object]


class ToxiproxyClient:
    """Of one server, on the loopback of the namespace that `inside` enters, and of its one proxy."""

    def __init__(self, port: int, inside: Callable[[], AbstractContextManager[object]] = nullcontext) -> None:
        self._url, self._inside = f"http://127.0.0.1:{port}", inside
        # No Session: it would obey `http_proxy`, and it doubles the cost of a call.
        self._transport = requests.adapters.HTTPAdapter()

    def send(self, method: str, path: str, body: object) -> requests.Response:
        # The server closes a connection after 10 idle seconds, which would race the end of a 10 s fault.
        request = requests.Request(method, self._url + path, {"Connection": "close"}, json=body).prepare()
        try:
            with self._inside():
                reply = self._transport.send(request, timeout=DEADLINE)
                content = reply.content
        except requests.RequestException as error:
            raise RigError(f"Toxiproxy did not answer {method} {path} ({type(error).__name__})") from error
        if not reply.ok:
            raise RigError(
                f"Toxiproxy refused {method} {path}: {content.decode(errors='replace').strip()[:300]}"
            )
        return reply

    @contextmanager
    def _addressed(self) -> Iterator[None]:
        """This thread's calls to the library go to this server."""
        token = _speaking.set(self)
        try:
            yield
        except (ProxyExists, ValueError, LookupError, TypeError, AttributeError) as error:
            raise RigError(f"Toxiproxy gave an unexpected answer ({error!r})") from error
        finally:
            _speaking.reset(token)

    def answers(self) -> bool:
        try:
            with self._addressed():
                toxiproxy.Toxiproxy().proxies()
        except RigError:
            return False
        return True

    @cached_property
    def version(self) -> str:
        """Plain text up to 2.5, then JSON, which 2.6 gets wrong."""
        text = self.send("GET", "/version", None).text.strip()
        quoted = re.search(r'"version":\s*"(.*?)"', text)
        return quoted[1] if quoted else text[:40]

    def require(self, toxic: ToxicSettings) -> None:
        varies = toxic.type == "slicer" and toxic.attributes.get("size_variation")
        if toxic.type in toxics_lacking(self.version) and not varies:
            raise RigError(f"Toxiproxy {self.version} is too old for this {toxic.type} toxic: {HOW_TO_GET}")

    def create_proxy(self, listen: str, upstream: str) -> None:
        with self._addressed():
            self._proxy = toxiproxy.Toxiproxy().create(upstream, _PROXY, listen, enabled=True)

    def add(self, name: str, toxic: ToxicSettings) -> None:
        with self._addressed():
            self._proxy.add_toxic(name=name, **toxic._asdict())

    def remove(self, name: str) -> None:
        with self._addressed():
            self._proxy.destroy_toxic(name)

    def read_back(self, name: str, toxic: ToxicSettings | None) -> None:
        """Raises unless the server holds this toxic under that name, or for None, holds none."""
        with self._addressed():
            held = self._proxy.get_toxic(name)
        if toxic is None:
            if held is not None:
                raise RigError("Toxiproxy kept a toxic that it was told to remove")
        elif held is None or not _is_as_given(held, toxic):
            raise RigError(f"Toxiproxy did not take the {toxic.type} toxic as it was given")


def _is_as_given(held: toxiproxy.toxic.Toxic, toxic: ToxicSettings) -> bool:
    return (
        (held.type, held.stream) == (toxic.type, toxic.stream)
        and abs(held.toxicity - toxic.toxicity) < 1e-6  # The server keeps 32 bits of it.
        and all(held.attributes.get(key) == value for key, value in toxic.attributes.items())
    )


def set_toxic(clients: Sequence[ToxiproxyClient], name: str, toxic: ToxicSettings | None) -> None:
    """Adds a toxic to all these servers, or for None removes it.

    Toxiproxy has no call for many, so the calls go side by side, and no read-back delays any of them.
    """
    with ThreadPoolExecutor(len(clients)) as pool:
        list(pool.map(lambda client: client.add(name, toxic) if toxic else client.remove(name), clients))
        list(pool.map(lambda client: client.read_back(name, toxic), clients))
