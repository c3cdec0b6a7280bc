"""What a protocol fills in for the user."""

from typing import Any
from urllib.parse import urlsplit

from testbed.scenario.overrides import merged
from testbed.spec.requests import Step


def completed_url(url: str, prefix: str, endpoint: str) -> str:
    """A bare host, or the base URL that an SDK takes, gets the rest of the path."""
    parts = urlsplit(url)
    path = parts.path.rstrip("/") or prefix
    return parts._replace(path=path + endpoint).geturl() if path.endswith(prefix) else url


def chat_body(step: Step, **more: Any) -> dict[str, Any]:
    """The user's `json` over a streamed question. A null there leaves a key out."""
    usual = {"model": step.model, "messages": [{"role": "user", "content": "{{ input }}"}], "stream": True}
    body = merged(usual | more, step.json_body or {})
    return {key: value for key, value in body.items() if value is not None}
