"""Describes an app's own event stream, where it does not follow common use."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from testbed.spec.base import Model, Problem, Text, as_list
from testbed.spec.rules import JsonPath, Rule


def _signs(value: object) -> object:
    signs = value if isinstance(value, list) else [value]
    return [{"json": sign} if isinstance(sign, str) and sign.startswith("$") else sign for sign in signs]


def _name_or_rule(value: object) -> object:
    return Rule.model_validate(value) if isinstance(value, dict) else value


EventSigns = Annotated[
    list[Annotated[str | Rule, BeforeValidator(_name_or_rule)]],
    BeforeValidator(_signs, json_schema_input_type=str | Rule | list[str | Rule]),
]


class StreamKeys(Model):
    event: Annotated[list[Text], BeforeValidator(as_list, str | list[str])] = Field(
        [], description="The names of the events that hold the answer"
    )
    text: JsonPath | None = Field(None, description="Where an event's JSON holds its piece of the answer")
    cumulative: bool | None = Field(
        None, description="Whether each piece is the whole answer so far. Default: noticed"
    )
    error: EventSigns = Field(
        [], description="Further errors: an event's name, or a `json` or `body` rule, or a list of these"
    )
    end: EventSigns = Field(
        [], description="The end, in the same forms. A stream that closes without it is an `error`"
    )

    @model_validator(mode="after")
    def _signs_in_an_event(self) -> Self:
        for key in ("error", "end"):
            for sign in getattr(self, key):
                if isinstance(sign, Rule) and sign.json_path is None and sign.body is None:
                    raise Problem("an event is told by its name, by `json` or by `body`", key)
        return self
