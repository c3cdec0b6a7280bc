"""`explore`: which faults, targets and strengths `testbed explore` has in play."""

from typing import Annotated

from pydantic import BeforeValidator, Field, JsonValue

from testbed.spec.base import Model, Name, as_list
from testbed.spec.quantities import PositiveDuration


class Exploring(Model):
    faults: Annotated[
        Annotated[list[str | dict[str, JsonValue]], Field(min_length=1, max_length=200)] | None,
        BeforeValidator(lambda value: value and as_list(value)),
    ] = Field(
        None,
        description="Kinds; or a timeline's entries with no times, whose values may be lists or"
        " `LOW..HIGH`. Default: every kind that the field could bring",
    )
    targets: Annotated[
        Annotated[list[Name], Field(min_length=1)] | None,
        BeforeValidator(lambda value: value and as_list(value)),
    ] = Field(None, description="Services, links, sites and loads. Default: all")
    longest: PositiveDuration | None = Field(
        None, description="The most that one fault lasts. Default: 40% of `duration`"
    )
    most_faults: int = Field(3, ge=1, le=6, description="In one schedule, up to 6")
