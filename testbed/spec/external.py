"""`external`: a real endpoint outside the run."""

import re
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator

RELAY_PORT = 80  # Where the relay of a URL takes plain HTTP.
_EXAMPLES = "such as api.example.org:443 or https://api.example.org/v1"


class Endpoint(NamedTuple):
    host: str
    port: int
    scheme: str  # Empty where TCP is passed through untouched.
    authority: str
    prefix: str


def endpoint_of(text: str) -> Endpoint:
    text = text.strip()
    is_url = "://" in text
    try:
        parts = urlsplit(text if is_url else f"//{text}")
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    except ValueError:
        port = None
    if not port or not parts.hostname or not re.fullmatch(r"[!-~]+", text):
        raise ValueError(f"give HOST:PORT or a URL, {_EXAMPLES}")
    if parts.scheme not in ("", "http", "https") or (parts.path and not is_url):
        raise ValueError(
            f"a URL starts with http:// or https://; for any other protocol give HOST:PORT, {_EXAMPLES}"
        )
    if parts.query or parts.fragment or "@" in parts.netloc:
        raise ValueError("a query or a password belongs in the requests that are sent, not here")
    return Endpoint(parts.hostname, port, parts.scheme, parts.netloc, parts.path.rstrip("/"))


def _checked(text: str) -> str:
    endpoint_of(text)
    return text.strip()


External = Annotated[str, AfterValidator(_checked)]


def external_note(name: str, text: str, *, is_behind_a_link: bool) -> str:
    note = f"{name} is the real {endpoint_of(text).authority}, so the real network's delay counts too"
    return (
        f"{note}."
        if is_behind_a_link
        else f"{note}. It is on `device`, behind no link: give it `site: cloud`."
    )
