"""A load: the requests to send, when, and how to read the replies."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from testbed.scenario.base import Model, Name, Problem, Text
from testbed.scenario.judging import Judging
from testbed.scenario.markers import header_name
from testbed.scenario.quantities import Duration, PositiveDuration, Rate
from testbed.scenario.suggest import unknown
from testbed.scenario.urls import CONTROL_CHARACTER, Url
from testbed.scenario.verify import Verify

HIGHEST_RATE = 20_000
MOST_REQUESTS = 1_000_000  # For one load in one condition, warm-up included.

PLACEHOLDER = re.compile(r"\{\{ {0,20}(\w[^{}]{0,200})\}\}")
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "QUERY")
_MANAGED_HEADERS = {
    "content-length": "it is computed from the body",
    "transfer-encoding": "a body is always sent whole",
    "connection": "use `connection: new` or `connection: reuse`",
}


def _method(method: str) -> str:
    if method.upper() not in _METHODS:
        raise ValueError(unknown("method", method, _METHODS))
    return method.upper()


def _headers(headers: dict[str, str]) -> dict[str, str]:
    seen = set()
    for name, value in headers.items():
        try:
            key = header_name(name).lower()
        except ValueError as error:
            raise Problem(str(error), name) from error
        if key in _MANAGED_HEADERS:
            raise Problem(f"cannot be set: {_MANAGED_HEADERS[key]}", name)
        if key in seen:
            raise Problem("differs from another header's name only in letter case", name)
        if CONTROL_CHARACTER.search(value.strip()):
            raise Problem("a header cannot hold a line break or other control character", name)
        seen.add(key)
    return {name: value.strip() for name, value in headers.items()}


def _rate(rate: float) -> float:
    if rate > HIGHEST_RATE:
        raise ValueError(f"above the limit of {HIGHEST_RATE}/s")
    return rate


Method = Annotated[str, AfterValidator(_method)]
Headers = Annotated[dict[str, Text], AfterValidator(_headers)]


class Retry(Model):
    attempts: int = Field(3, ge=1, le=100, description="In all, the first included")
    backoff: Duration = Field(0, description="The wait before the second attempt; it doubles each time")
    timeout: PositiveDuration | None = Field(None, description="For each attempt")


class Load(Judging):
    name: Name = "load"
    site: Name = Field("device", alias="from")
    url: Url
    method: Method | None = Field(None, description="Default: POST when there is a body, else GET")
    headers: Headers = {}
    json_body: Any = Field(None, alias="json")
    form: dict[str, Text] | None = None
    body: Text | None = None
    connection: Literal["new", "reuse"] = "new"
    retry: Retry | None = None
    rate: Annotated[Rate, AfterValidator(_rate)]
    arrivals: Literal["poisson", "even"] = "poisson"
    deadline: PositiveDuration = 30
    verify: Verify | None = None

    @model_validator(mode="after")
    def _one_body(self) -> Self:
        bodies = {"json": self.json_body, "form": self.form, "body": self.body}
        given = [key for key, body in bodies.items() if body is not None]
        if len(given) > 1:
            raise Problem(f"a request has one body, and {given[0]} is already given", given[1])
        return self

    def urls(self) -> list[str]:
        """Every URL that this load may ask for; each one's host must be a service."""
        return [self.url]
