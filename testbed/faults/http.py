"""`http`: a service's replies are refused, delayed, replaced, cut or stalled."""

import json
from collections.abc import Iterator
from http.client import responses
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from testbed.faults.base import AskedWait, Page, Surroundings
from testbed.faults.needs import Needs
from testbed.faults.proxied import Proxied
from testbed.faults.ranges import Ranges, Span
from testbed.spec.base import Problem
from testbed.spec.harder import Harder
from testbed.spec.ports import is_given_https, ports_in_use
from testbed.spec.quantities import (
    ByteCount,
    Duration,
    PositiveDuration,
    Share,
    format_duration,
    format_share,
    format_size,
)
from testbed.spec.requests import Headers

_NO_BODY = (204, 304)


def _as_body(value: object) -> object:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class HttpFault(Proxied):
    rank = 4
    counts = "calls"

    fault: Literal["http"]
    path: str = Field("/", pattern="^/", description="That path and those under it. `*` matches anything")
    share: Annotated[Share, Harder.HIGHER] = Field(
        1, description="Of the calls that match, drawn from the seed"
    )
    status: int | None = Field(
        None, ge=200, le=599, description="Answers in the service's place, with `body` or a JSON error"
    )
    retry_after: Annotated[Duration | None, Harder.HIGHER] = Field(
        None, description="Sent with `status`, in whole seconds"
    )
    body: Annotated[str, BeforeValidator(_as_body, json_schema_input_type=JsonValue)] | None = Field(
        None, description="Without `status`, the service is called, and its reply's body is replaced"
    )
    headers: Headers = Field(
        {},
        description="Of the reply that `status` or `body` makes, such as `{Location: /login}` with "
        "`status: 302`. With `status`, a body that is JSON or HTML is sent as that",
    )
    delay: Annotated[PositiveDuration | None, Harder.HIGHER] = Field(
        None, description="Holds each call this long. It combines with any other key"
    )
    cut_after: Annotated[ByteCount | None, Harder.LOWER] = Field(
        None, description="Closes the connection after this much of the body"
    )
    stall_after: Annotated[ByteCount | None, Harder.LOWER] = Field(
        None, description="Goes silent after this much of the body, until the fault ends"
    )

    @model_validator(mode="after")
    def _does_one_sensible_thing(self) -> Self:
        if self.retry_after is not None and self.status is None:
            raise Problem("needs a status, such as 429", "retry_after")
        if (self.retry_after or 0) % 1:
            raise Problem("HTTP gives this in whole seconds", "retry_after")
        replaces = self.status is not None or self.body is not None
        if self.headers and not replaces:
            raise Problem("needs a status or a body, since only a reply that is made up has these", "headers")
        breaks = [key for key in ("cut_after", "stall_after") if getattr(self, key) is not None]
        if len(breaks) + replaces > 1:
            raise Problem("a reply is replaced, cut or stalled, but only one of these", breaks[-1])
        if not (replaces or breaks or self.delay):
            raise ValueError("an http fault needs a status, body, delay, cut_after or stall_after")
        return self

    @classmethod
    def ranges(cls, target: str, around: Surroundings) -> Iterator[Ranges]:
        plain = ports_in_use(around.services, around.loads, target, only="http")
        has_https = is_given_https(
            around.services[target], ports_in_use(around.services, around.loads, target)
        )
        for port in plain or (cls.ports(target, around) if has_https else []):
            calls: Ranges = {"port": port, "share": Span(10, 100, "%")}
            yield {**calls, "status": (500, 502, 503, 504)}
            yield {**calls, "status": (429, 503), "retry_after": Span(1, 30, "s", whole=True)}
            yield {**calls, "body": ("", "{}", "<html>Sign in</html>")}
            yield {**calls, "delay": Span(0.1, 30, "s")}
            yield {**calls, "cut_after": Span(1, 4096, whole=True)}
            yield {**calls, "stall_after": Span(1, 4096, whole=True)}

    @property
    def noun(self) -> str:
        return "HTTP fault"

    @property
    def details(self) -> list[str]:
        said = [
            self.delay and f"delayed by {format_duration(self.delay)}",
            self.status and f"status {self.status}",
            self.retry_after is not None and f"retry after {format_duration(self.retry_after)}",
            self.body is not None and "body replaced",
            self.cut_after is not None and f"cut after {format_size(self.cut_after)}",
            self.stall_after is not None and f"stalled after {format_size(self.stall_after)}",
            self.share < 1 and f"{format_share(self.share)} of calls",
        ]
        return [words for words in said if words]

    @property
    def asked_wait(self) -> AskedWait | None:
        return AskedWait(self.status, self.retry_after) if self.status and self.retry_after else None

    @property
    def reply_body(self) -> str | None:
        """With a `status` and no `body`, an error such as an API gives."""
        if self.status in _NO_BODY:
            return ""
        if self.status is None or self.body is not None:
            return self.body
        message = f"{responses.get(self.status, 'Error')} (a fault of the test)"
        return json.dumps({"error": {"message": message, "type": "testbed", "code": self.status}})

    @property
    def page(self) -> Page | None:
        body = self.reply_body
        location = next((value for name, value in self.headers.items() if name.lower() == "location"), None)
        if location is not None and (self.status or 200) // 100 == 3:
            return Page(self.status, "", location)
        return None if body is None or (self.status or 200) >= 300 else Page(self.status, body)

    def needs(self) -> Needs:
        return Needs(http_proxies=frozenset([(self.service, self.port or 0)]))
