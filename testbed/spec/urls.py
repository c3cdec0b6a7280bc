"""URLs inside a run."""

import re
from collections.abc import Collection
from functools import partial
from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator

CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")

Transport = Literal["http", "websocket", "grpc", "mqtt"]


class Scheme(NamedTuple):
    transport: Transport
    port: int
    tls: bool = False


SCHEMES = {
    "http": Scheme("http", 80),
    "https": Scheme("http", 443, tls=True),
    "ws": Scheme("websocket", 80),
    "wss": Scheme("websocket", 443, tls=True),
    "grpc": Scheme("grpc", 50051),
    "grpcs": Scheme("grpc", 443, tls=True),
    "mqtt": Scheme("mqtt", 1883),
    "mqtts": Scheme("mqtt", 8883, tls=True),
}


def _url(url: str, transports: Collection[Transport] | None) -> str:
    url = url.strip()
    known = [name for name, scheme in SCHEMES.items() if transports is None or scheme.transport in transports]
    if not re.match(rf"({'|'.join(known)})://[^/?#]", url, re.IGNORECASE) or CONTROL_CHARACTER.search(url):
        others = f", nor any of {', '.join(known[2:])}" if known[2:] else ""
        raise ValueError(f"not an http or https URL, such as http://app:8000/ask{others}")
    parts = urlsplit(url)
    if "{" in parts.netloc:
        raise ValueError("a {{ field }} can stand in the path or the query, but not in the host or port")
    if "@" in parts.netloc:
        place = (
            "`headers`, as username and password"
            if transport_of(url) == "mqtt"
            else "an Authorization header"
        )
        raise ValueError(f"give a user name and password in {place}, not in the URL")
    if "#" in url and transport_of(url) != "mqtt":
        raise ValueError("what follows # is never sent; write a literal one as %23")
    host, colon, port = parts.netloc.partition(":")
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,253}", host):
        raise ValueError(f"{host[:80]!r} is not a service's name")
    if colon and not (re.fullmatch(r"[0-9]{1,5}", port) and 0 < int(port) < 2**16):
        raise ValueError(f"the port {port[:80]!r} is not a number from 1 to 65535")
    return url


def transport_of(url: str) -> Transport:
    return SCHEMES[urlsplit(url).scheme].transport


def uses_tls(url: str) -> bool:
    return SCHEMES[urlsplit(url).scheme].tls


def topic_of(url: str) -> str:
    """All that follows the host and its slash, since # is a wildcard there."""
    return "".join(url.split("/", 3)[3:])


def port_of(url: str) -> int:
    parts = urlsplit(url)
    return parts.port or SCHEMES[parts.scheme].port


Url = Annotated[str, AfterValidator(partial(_url, transports=["http"]))]
ListingUrl = Annotated[str, AfterValidator(partial(_url, transports=["http", "mqtt"]))]
AnyUrl = Annotated[str, AfterValidator(partial(_url, transports=None))]
