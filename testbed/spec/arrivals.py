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
    trace: ExistingPath = Field(
        description="An access log of nginx or Apache, JSON lines, HAR, or a table (CSV, TSV, xlsx, "
        "Parquet), in any order. Text may be gzipped"
    )
    column: Text | None = Field(
        None,
        description="Which holds the times. Default: the only one, or a usual name such as `timestamp`,"
        " `ts` or `time_local`",
    )
    unit: Literal["s", "ms", "us", "ns"] | None = Field(None, description="Of times that are numbers")
    only: Text | None = Field(
        None, description="Keeps the requests whose method and address hold this text, as in `POST /ask`"
    )
    paths: bool = Field(
        False,
        description="Sends each request with its recorded method, path and query, to the host of `url`."
        " A POST, PUT or PATCH takes the load's body and a row of its dataset; other "
        "requests take neither, and are not scored",
    )


class Ramp(Model):
    to: Annotated[RequestRate, Harder.HIGHER] = Field(description="The rate that it reaches")
    at: Duration = Field(0, description="When it begins")
    lasts: PositiveDuration | None = Field(
        None, alias="for", description="How long it takes. Default: until `duration`"
    )


class Spell(NamedTuple):
    """A time in which a load has another rate than its own."""

    start: float
    end: float
    rate: float


class Burst(Model):
    at: Duration = Field(description="When it begins")
    lasts: PositiveDuration = Field(alias="for", description="How long it lasts")
    rate: Annotated[RequestRate, Harder.HIGHER] = Field(description="In place of the load's own")
    every: PositiveDuration | None = Field(None, description="Repeats it until `duration`")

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
