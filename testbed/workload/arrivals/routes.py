"""The method and address that a row of a log records."""

import re
from urllib.parse import quote

from testbed.workload.workload import Fields

WITH_BODY = ("POST", "PUT", "PATCH")
# As nginx, Caddy, Traefik, Envoy, Google Cloud and HAR name them.
_METHODS = ("method", "request_method", "requestmethod", "http_method")
_ADDRESSES = ("request_uri", "uri", "url", "path", "requestpath", "requesturl")
_NESTS = ("request", "req", "httprequest")
_REQUEST_LINE = re.compile(r"([A-Z]{3,10}) (\S+)(?: HTTP/[\d.]+)?")
_ORIGIN = re.compile(r"^https?://[^/?#]*")


def request_of(fields: Fields) -> str | None:
    """As in `GET /search?q=fever`. With no method it starts with a space."""
    named = {name.lower(): value for name, value in fields.items()}
    if isinstance(line := named.get("request"), str) and (found := _REQUEST_LINE.fullmatch(line)):
        return f"{found[1]} {found[2]}"
    for nest in _NESTS:
        if isinstance(named.get(nest), dict):
            named |= {name.lower(): value for name, value in named[nest].items()}
    method, address = (next(filter(None, map(named.get, names)), "") for names in (_METHODS, _ADDRESSES))
    if not isinstance(address, str) or not address or not re.fullmatch("[A-Za-z]{0,10}", str(method)):
        return None
    return f"{method.upper()} {address}"


def takes_body(route: str) -> bool:
    """Logs hold no bodies, so the load's own goes with each request that may have had one."""
    return route.partition(" ")[0] in ("", *WITH_BODY)


def route_of(request: str) -> str | None:
    """Without its host, which is always the load's. None for what names no path, such as `OPTIONS *`."""
    method, _, address = request.partition(" ")
    target, had_origin = _ORIGIN.subn("", address.partition("#")[0])
    if had_origin and not target.startswith("/"):
        target = f"/{target}"
    if not target.startswith("/"):
        return None
    target = re.sub(r"\\x([0-9A-Fa-f]{2})", r"%\1", target)  # As servers log a byte that is not plain.
    return f"{method} " + quote(target, safe="%/?:@!$&'()*+,;=[]", errors="replace")
