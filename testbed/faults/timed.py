"""What every entry of a timeline has."""

from pydantic import Field

from testbed.faults.needs import Needs
from testbed.spec.base import Model, Text
from testbed.spec.quantities import Duration, PositiveDuration


class Timed(Model):
    name: Text | None = Field(None, max_length=100)
    at: Duration
    lasts: PositiveDuration | None = Field(None, alias="for", description="Default: to the end of the run")
    every: PositiveDuration | None = None

    def needs(self) -> Needs:
        return Needs()
