"""What only people know of a system, and how much each part of its suitability weighs."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from testbed.spec.base import Model, Text, as_list
from testbed.spec.context import STATED_TAGS, TESTED_TAGS
from testbed.spec.quantities import parse_share
from testbed.spec.suggest import unknown

Application = Literal["chat", "speech", "vision", "other"]


def _statement(value: object) -> object:
    """YAML reads `2026-03-01` as a date, and people write a list where they have several things to say."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = "; ".join(value)
    text = value.isoformat() if hasattr(value, "isoformat") else value
    return text.strip() or None if isinstance(text, str) else text


Statement = Annotated[
    Annotated[Text, Field(max_length=4000)] | None,
    BeforeValidator(_statement, json_schema_input_type=str | float | list[str] | None),
]


def _tag(text: str) -> str:
    tag = re.sub(r"[\s_]+", "-", text.strip().lower())
    if tag in TESTED_TAGS:
        raise ValueError(f"{tag!r} cannot be stated: a run earns that tag from its profile")
    if tag not in STATED_TAGS:
        raise ValueError(unknown("context tag", text, STATED_TAGS))
    return tag


def _tags(value: object) -> object:
    return value.split(",") if isinstance(value, str) else [] if value is None else as_list(value)


class Context(Model):
    description: Statement = Field(None, description="In your own words")
    region: Statement = Field(None, description="The country or region")
    users: Statement = Field(None, description="Who uses it at the front line")
    tags: Annotated[list[Annotated[str, AfterValidator(_tag)]], BeforeValidator(_tags, str | list[str])] = (
        Field([], description=f"Any of: {', '.join(STATED_TAGS)}")
    )


class Oversight(Model):
    description: Statement = Field(None, description="In your own words")
    review: Statement = Field(None, description="Who checks the system's answers, and how often")
    escalation: Statement = Field(None, description="Where a user turns when it fails or is in doubt")
    monitoring: Statement = Field(None, description="What is watched in the field, and by whom")


def _described(value: object) -> object:
    return {} if value is None else {"description": value} if isinstance(value, str) else value


def _context(value: object) -> object:
    return {"tags": value} if isinstance(value, list) else _described(value)


class Card(Model):
    system: Statement = Field(None, description="Its name, with its main third-party parts")
    version: Statement = Field(None, description="The system's own")
    intended_use: Statement = Field(None, description="The work that it serves, and uses that are ruled out")
    context: Annotated[Context, BeforeValidator(_context, str | list[str] | Context)] = Field(
        Context(), description="Where it is used. Text alone is its `description`"
    )
    failure_handling: Statement = Field(None, description="What it is meant to do when it cannot answer")
    oversight: Annotated[Oversight, BeforeValidator(_described, str | Oversight)] = Field(
        Oversight(), description="How people watch over it. Text alone is its `description`"
    )


def _percentage(value: object) -> object:
    return parse_share(value) if isinstance(value, str) and value.strip().endswith("%") else value


Weight = Annotated[
    Annotated[float, Field(ge=0, le=1e6)] | None, BeforeValidator(_percentage, float | str | None)
]


class Weights(Model):
    """All five on any scale; or some as shares, and the others divide what is left."""

    quality: Weight = Field(None, description="Of the task score")
    resilience: Weight = Field(None, description="Of successes in the worst fault")
    failure_handling: Weight = Field(None, description="Of how it fails there")
    responsiveness: Weight = Field(None, description="Of the wait")
    footprint: Weight = Field(None, description="Of spare memory and data")

    def given(self) -> dict[str, float]:
        return {name: weight for name, weight in self if weight is not None}

    @model_validator(mode="after")
    def _can_be_shared_out(self) -> Self:
        given = self.given()
        if len(given) == len(Weights.model_fields):
            if not any(given.values()):
                raise ValueError("at least one weight must be above 0")
        elif sum(given.values()) > 1 + 1e-9:
            raise ValueError("give all five weights, or give some as shares (such as 40%) within 100% in all")
        return self
