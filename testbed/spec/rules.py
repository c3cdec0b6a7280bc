"""Ways to point at part of a reply."""

import re
from typing import Annotated, Self

import jsonpath
from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from testbed.spec.base import Model, Name, Problem, Text, as_list

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")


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


def header_name(name: str) -> str:
    if not _HEADER_NAME.fullmatch(name):
        raise ValueError(f"{name[:80]!r} is not a header name, such as X-Api-Key")
    return name


JsonPath = Annotated[str, AfterValidator(_json_path)]
Pattern = Annotated[Text, AfterValidator(_pattern)]


class Rule(Model):
    """One way to recognise a fallback or a refusal in a reply."""

    json_path: JsonPath | None = Field(
        None, alias="json", description="A JSONPath. Give one of this and the next four"
    )
    header: Annotated[str, AfterValidator(header_name)] | None = Field(None, description="A header's name")
    body: Pattern | None = Field(None, description="A regular expression to find in the body")
    status: Annotated[list[int], BeforeValidator(as_list, json_schema_input_type=int | list[int])] | None = (
        Field(None, description="A status, or a list of them")
    )
    service: Name | None = Field(
        None, description="For `fallback`: a call to this service [means one](calls.md#fallbacks)"
    )
    equals: JsonValue = Field(
        None,
        description="What the `json` or `header` must be. Default: anything but absent, empty, `0`, "
        "`false` or `no`",
    )
    matches: Pattern | None = Field(None, description="Or a regular expression to find in it")

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (
            sum(
                place is not None
                for place in (self.json_path, self.header, self.body, self.status, self.service)
            )
            != 1
        ):
            raise ValueError("give exactly one of json, header, body, status and service")
        tests = [key for key in ("equals", "matches") if getattr(self, key) is not None]
        if tests and (len(tests) > 1 or (self.json_path is None and self.header is None)):
            raise Problem("json and header take one of equals and matches; the others take neither", tests[0])
        return self


Rules = Annotated[list[Rule], BeforeValidator(as_list, json_schema_input_type=Rule | list[Rule])]
