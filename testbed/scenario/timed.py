"""What every entry of a timeline has."""

from pydantic import Field

from testbed.scenario.base import Model, Text
from testbed.scenario.quantities import Duration, PositiveDuration


class Timed(Model):
    name: Text | None = Field(None, max_length=100)
    at: Duration
    lasts: PositiveDuration | None = Field(None, alias="for", description="Default: to the end of the run")
    every: PositiveDuration | None = None
