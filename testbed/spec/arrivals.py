"""When a load's requests start, beyond a steady rate."""

import math
from typing import Annotated, Literal, NamedTuple, Self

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
    trace: ExistingPath = Field(description="An access log, JSON lines, HAR or a table of times")
    column: Text | None = Field(None, description="Default: the one named as a time, or the only one")
    unit: Literal["s", "ms", "us", "ns"] | None = Field(None, description="Of times that are numbers")
    only: Text | None = Field(None, description="Keeps the requests that hold this text, such as POST /ask")
    paths: bool = Field(False, description="Sends each request with its recorded method and path")


class Ramp(Model):
    to: Annotated[RequestRate, Harder.HIGHER]
    at: Duration = 0
    lasts: PositiveDuration | None = Field(None, alias="for", description="Default: until `duration`")


class Spell(NamedTuple):
    """A time in which a load has another rate than its own."""

    start: float
    end: float
    rate: float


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

    def spells(self, duration: float) -> list[Spell]:
        starts = (round(self.at + n * (self.every or 0), 9) for n in range(self.occurrences(duration)))
        return [Spell(start, round(start + self.lasts, 9), self.rate) for start in starts if start < duration]
