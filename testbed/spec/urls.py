"""URLs inside a run."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


def _url(url: str) -> str:
    url = url.strip()
    if not re.match(r"https?://[^/?#]", url, re.IGNORECASE) or CONTROL_CHARACTER.search(url):
        raise ValueError("not an http or https URL, such as http://app:8000/ask")
    parts = urlsplit(url)
    if "{" in parts.netloc:
        raise ValueError("a {{ field }} can stand in the path or the query, but not in the host or port")
    if "@" in parts.netloc:
        raise ValueError("give a user name and password in an Authorization header, not in the URL")
    if "#" in url:
        raise ValueError("what follows # is never sent; write a literal one as %23")
    host, colon, port = parts.netloc.partition(":")
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,253}", host):
        raise ValueError(f"{host[:80]!r} is not a service's name")
    if colon and not (re.fullmatch(r"[0-9]{1,5}", port) and 0 < int(port) < 2**16):
        raise ValueError(f"the port {port[:80]!r} is not a number from 1 to 65535")
    return url


def is_https(url: str) -> bool:
    return urlsplit(url).scheme == "https"


Url = Annotated[str, AfterValidator(_url)]
