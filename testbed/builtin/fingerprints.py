"""Tells requests apart without keeping what they say. Headers and credentials play no part."""

import hashlib
import json
import re
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs

from aiohttp import web

METHOD_AND_PATH, BODY = "(path)", "(body)"
# Narrower than what the hider takes for a secret: leaving out a `page_token` would give one page for another.
CREDENTIAL = (
    r"(?:api|secret|private|subscription)[_-]?key|(?:access|refresh|id|auth|session)[_-]?token"
    r"|(?:client[_-]?)?secret|password"
)
IN_A_URL = rf"{CREDENTIAL}|key|token|sig|(?:x-\w+-)?(?:signature|credential|security-token)"


async def fingerprint(request: web.Request) -> dict[str, str]:
    """A hash of the path, of each key of the query, and of each field of the body."""
    parts: dict[str, Any] = {METHOD_AND_PATH: f"{request.method} {request.path}"}
    for key in request.query:
        if not re.fullmatch(IN_A_URL, key, re.IGNORECASE):
            parts[f"?{key}"] = request.query.getall(key)
    parts |= _fields(await request.read(), request.headers.get("Content-Type", ""))
    return {
        name: hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
        for name, value in parts.items()
    }


def _fields(body: bytes, media_type: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(fields := _without_credentials(json.loads(body)), dict):
            return fields
    if boundary := re.search(r'boundary="?([^";]+)', media_type):  # It is drawn anew each time.
        body = body.replace(boundary[1].encode(errors="surrogateescape"), b"")
    text = body.decode("latin-1")
    if "x-www-form-urlencoded" in media_type:
        form = parse_qs(text, keep_blank_values=True, encoding="latin-1")
        if all(
            re.fullmatch(r"[\w.\[\]-]{1,64}", key) for key in form
        ):  # Otherwise a name may be its content.
            return {key: values for key, values in form.items() if not _is_credential(key)}
    return {BODY: text} if text else {}


def _is_credential(key: str) -> bool:
    return re.fullmatch(CREDENTIAL, key, re.IGNORECASE) is not None


def _without_credentials(data: Any) -> Any:
    if isinstance(data, list):
        return list(map(_without_credentials, data))
    if not isinstance(data, dict):
        return data
    kept = {key: value for key, value in data.items() if not (isinstance(value, str) and _is_credential(key))}
    return {key: _without_credentials(value) for key, value in kept.items()}
