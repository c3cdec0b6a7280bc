"""When a load's requests start, beyond a steady rate."""

import math
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from testbed.spec.base import ExistingPath, Model, Problem, Text
from testbed.spec.harder import Harder
from testbed.spec.quantities import Duration, PositiveDuration, Rate

HIGHEST_RATE = 20_000
MOST_BURSTS = 10_000


def _within_limit(rate: float) -> float:
    if rate > HIGHEST_RATE:
        raise ValueError(f"above the limit of {HIGHEST_RATE}/s")
    return rate


RequestRate = Annotated[Rate, AfterValidator(_within_limit)]


class Replay(Model):
    trace: ExistingPath = Field(description="A table or JSON lines, with a timestamp for each request")
    column: Text | None = Field(None, description="Default: the one named as a time, or the only one")


class Ramp(Model):
    to: Annotated[RequestRate, Harder.HIGHER]
    at: Duration = 0
    lasts: PositiveDuration | None = Field(None, alias="for", description="Default: until `duration`")


class Burst(Model):
    at: Duration
    lasts: PositiveDuration = Field(alias="for")
    rate: Annotated[RequestRate, Harder.HIGHER] = Field(description="In place of the load's own")
    every: PositiveDuration | None = None

    @model_validator(mode="after")
    def _ends_before_it_repeats(self) -> Self:
        if self.every is not None and self.every <= self.lasts:
            raise Problem("a repeated burst needs a `for` that is shorter than `every`", "every")
        return self

    def occurrences(self, duration: float) -> int:
        return 1 if self.every is None else math.ceil((duration - self.at) / self.every)
