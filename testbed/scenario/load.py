"""A load: the requests to send, when, and how to read the replies."""

import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import jsonpath
from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from testbed.scenario.base import ExistingPath, Model, Name, Problem, Text, as_list
from testbed.scenario.gates import parse_correct
from testbed.scenario.quantities import Duration, PositiveDuration, Rate
from testbed.scenario.suggest import unknown

HIGHEST_RATE = 20_000
MOST_REQUESTS = 1_000_000  # For one load in one condition, warm-up included.

PLACEHOLDER = re.compile(r"\{\{ {0,20}(\w[^{}]{0,200})\}\}")
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "QUERY")
_MANAGED_HEADERS = {
    "content-length": "it is computed from the body",
    "transfer-encoding": "a body is always sent whole",
    "connection": "use `connection: new` or `connection: reuse`",
}


def _json_path(path: str) -> str:
    try:
        jsonpath.compile(path)
    except jsonpath.JSONPathError as error:
        raise ValueError(f"not a JSONPath, such as $.answer: {str(error).splitlines()[0]}") from error
    return path


def _pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from error
    return pattern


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


def _method(method: str) -> str:
    if method.upper() not in _METHODS:
        raise ValueError(unknown("method", method, _METHODS))
    return method.upper()


def _header_name(name: str) -> str:
    if not _HEADER_NAME.fullmatch(name):
        raise ValueError(f"{name[:80]!r} is not a header name, such as X-Api-Key")
    return name


def _headers(headers: dict[str, str]) -> dict[str, str]:
    seen = set()
    for name, value in headers.items():
        try:
            key = _header_name(name).lower()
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


def _correct(text: str) -> str:
    parse_correct(text)
    return text


def _rate(rate: float) -> float:
    if rate > HIGHEST_RATE:
        raise ValueError(f"above the limit of {HIGHEST_RATE}/s")
    return rate


Url = Annotated[str, AfterValidator(_url)]
Method = Annotated[str, AfterValidator(_method)]
Headers = Annotated[dict[str, Text], AfterValidator(_headers)]
JsonPath = Annotated[str, AfterValidator(_json_path)]
Pattern = Annotated[Text, AfterValidator(_pattern)]


class Marker(Model):
    """One way to recognise a fallback or a refusal in a reply."""

    json_path: JsonPath | None = Field(None, alias="json")
    header: Annotated[str, AfterValidator(_header_name)] | None = None
    body: Pattern | None = None
    status: Annotated[list[int], BeforeValidator(as_list, json_schema_input_type=int | list[int])] | None = (
        None
    )
    equals: JsonValue = None
    matches: Pattern | None = None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if sum(place is not None for place in (self.json_path, self.header, self.body, self.status)) != 1:
            raise ValueError("give exactly one of json, header, body and status")
        tests = [key for key in ("equals", "matches") if getattr(self, key) is not None]
        if tests and (len(tests) > 1 or (self.json_path is None and self.header is None)):
            raise Problem("json and header take one of equals and matches; the others take neither", tests[0])
        return self


Markers = Annotated[list[Marker], BeforeValidator(as_list, json_schema_input_type=Marker | list[Marker])]


class Retry(Model):
    attempts: int = Field(3, ge=1, le=100, description="In all, the first included")
    backoff: Duration = Field(0, description="The wait before the second attempt; it doubles each time")
    timeout: PositiveDuration | None = Field(None, description="For each attempt")


class Load(Model):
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
    dataset: ExistingPath | None = None
    rate: Annotated[Rate, AfterValidator(_rate)]
    arrivals: Literal["poisson", "even"] = "poisson"
    deadline: PositiveDuration = 30
    answer: JsonPath | None = None
    score: Literal["contains", "exact", "f1"] = "contains"
    correct: Annotated[Text, AfterValidator(_correct)] | None = Field(
        None, description="What counts as right under a graded score, as in >= 50%"
    )
    fallback: Markers = []
    declined: Markers = []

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
