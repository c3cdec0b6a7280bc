"""A load: the requests to send, when, and how to read the replies."""

import re
from typing import Annotated, Any, Literal, Self

import jsonpath
from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from testbed.scenario.base import ExistingPath, Model, Name, Problem, Text, as_list
from testbed.scenario.quantities import Duration, PositiveDuration, Rate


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


JsonPath = Annotated[str, AfterValidator(_json_path)]
Pattern = Annotated[Text, AfterValidator(_pattern)]


class Marker(Model):
    """One way to recognise a fallback or a refusal in a reply."""

    json_path: JsonPath | None = Field(None, alias="json")
    header: str | None = None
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
    url: str
    method: str | None = None
    headers: dict[str, Text] = {}
    json_body: Any = Field(None, alias="json")
    form: dict[str, Text] | None = None
    body: Text | None = None
    connection: Literal["new", "reuse"] = "new"
    retry: Retry | None = None
    dataset: ExistingPath | None = None
    rate: Rate
    arrivals: Literal["poisson", "even"] = "poisson"
    deadline: PositiveDuration = 30
    answer: JsonPath | None = None
    score: Literal["contains", "exact", "f1"] = "contains"
    correct: Text | None = Field(None, description="What counts as right under a graded score, as in >= 50%")
    fallback: Markers = []
    declined: Markers = []

    def urls(self) -> list[str]:
        """Every URL that this load may ask for; each one's host must be a service."""
        return [self.url]
