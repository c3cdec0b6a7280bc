"""The entries of a timeline."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from testbed.faults.needs import Needs
from testbed.faults.pressure import Pressure
from testbed.faults.proxied import HttpFault, Toxic
from testbed.faults.timed import Timed
from testbed.spec.base import Model, Name, Text
from testbed.spec.links import Shape
from testbed.spec.services import Command


class Outage(Timed):
    fault: Literal["outage"]
    link: Name = "uplink"
    mode: Literal["drop", "reject", "hold"] = "drop"
    direction: Literal["both", "up", "down"] = "both"


class LinkChange(Timed, Shape):
    fault: Literal["link"]
    link: Name = "uplink"
    profile: Text | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.profile is None and not self.given():
            raise ValueError("a link fault needs a profile or a link field, such as rtt")
        return self


class Kill(Timed):
    fault: Literal["kill"]
    service: Name


class Pause(Timed):
    fault: Literal["pause"]
    service: Name


class Dns(Timed):
    fault: Literal["dns"]
    site: Name = "device"
    mode: Literal["timeout", "servfail", "nxdomain"] = "timeout"

    def needs(self) -> Needs:
        return Needs(lookups=frozenset([self.site]))


class PowerCut(Timed):
    fault: Literal["power_cut"]
    site: Name = "device"

    def needs(self) -> Needs:
        return Needs(volatile_disks=frozenset([self.site]))


class Exec(Timed):
    fault: Literal["exec"]
    service: Name
    command: Command = Field(min_length=1)


FaultSpec = Annotated[
    Outage | LinkChange | Dns | HttpFault | Toxic | Kill | Pause | PowerCut | Pressure | Exec,
    Field(discriminator="fault"),
]


class Fault(Model):
    """One occurrence of a timeline entry. The occurrences of a repeated entry share a name."""

    id: int
    name: str
    start: float
    end: float | None = Field(description="None: it lasts until the last request has ended")
    generated: bool = False
    spec: FaultSpec
    changes: list[str] = Field([], description="For a link fault, the shape's fields that it sets")
