"""Each provider's own error bodies and rate-limit headers. The `http` fault uses them too."""

import math
import re
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

Provider = Literal["openai", "anthropic", "gemini", "ollama"]

OVERLOADED: dict[Provider, int] = {"openai": 503, "anthropic": 529, "gemini": 503, "ollama": 503}
NO_LIMIT = 10_000  # Requests a minute, for the headers of a stand-in that has no limit.
_TOKENS = 10_000_000  # Tokens are never limited, but clients read these headers too.
_ANTHROPIC_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_OPENAI_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}
_GOOGLE_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
_OF_GEMINI = re.compile(r"/models/[^/]+:\w+(Content|Contents|Tokens)$|^/v1(beta|alpha)/(?!openai/)")


class Refusal(Exception):
    def __init__(self, message: str, status: int = 400, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


class Allowance(NamedTuple):
    """Of requests."""

    a_minute: int
    left: int
    full_in: float


def provider_of(path: str, header_names: Collection[str]) -> Provider:
    """Whose API a request is for. `header_names` are in lower case."""
    if "anthropic-version" in header_names or re.search(r"/v1/messages(/|$)", path):
        return "anthropic"
    if _OF_GEMINI.search(path) or "x-goog-api-key" in header_names:
        return "gemini"
    return "ollama" if re.fullmatch(r"/api/\w+", path) else "openai"


def error_body(provider: Provider, refusal: Refusal) -> dict[str, object]:
    message, status, is_ours = str(refusal), refusal.status, refusal.status >= 500
    if provider == "anthropic":
        kind = _ANTHROPIC_TYPES.get(status, "api_error" if is_ours else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}
    if provider == "gemini":
        kind = _GOOGLE_STATUSES.get(status, "INTERNAL" if is_ours else "INVALID_ARGUMENT")
        error: dict[str, object] = {"code": status, "message": message, "status": kind}
        if refusal.retry_after is not None:
            delay = f"{math.ceil(refusal.retry_after)}s"
            error["details"] = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}]
        return {"error": error}
    if provider == "ollama":
        return {"error": message}
    kind = "server_error" if is_ours else "requests" if status == 429 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": _OPENAI_CODES.get(status)}}


def limit_headers(provider: Provider, allowance: Allowance) -> dict[str, str]:
    """Gemini and Ollama send none."""
    headers: dict[str, str] = {}
    for what, (limit, left, full_in) in (("requests", allowance), ("tokens", (_TOKENS, _TOKENS, 0))):
        if provider == "openai":
            values = {"limit": limit, "remaining": left, "reset": f"{round(full_in, 3):g}s"}
            headers |= {f"x-ratelimit-{key}-{what}": str(value) for key, value in values.items()}
        elif provider == "anthropic":
            full_at = datetime.now(UTC) + timedelta(seconds=math.ceil(full_in))
            values = {"limit": limit, "remaining": left, "reset": f"{full_at:%Y-%m-%dT%H:%M:%SZ}"}
            headers |= {f"anthropic-ratelimit-{what}-{key}": str(value) for key, value in values.items()}
    return headers
