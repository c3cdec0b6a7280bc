"""`nat`: a link forgets the connections that fall silent, and tells neither end."""

from typing import Annotated, Literal

from pydantic import Field

from testbed.faults.carried import Carried
from testbed.faults.needs import Needs
from testbed.faults.ranges import Span
from testbed.spec.carrier import Carrier
from testbed.spec.harder import Harder
from testbed.spec.quantities import PositiveDuration


class Nat(Carried):
    counts = "packets, connections"
    ways = ({"idle": Span(0.2, 10, "s")},)

    fault: Literal["nat"]
    idle: Annotated[PositiveDuration, Harder.LOWER] = Field(description="The silence that it allows")

    @property
    def noun(self) -> str:
        return "forgetful NAT"

    @property
    def carrier(self) -> Carrier:
        return Carrier(nat_idle=self.idle)

    def needs(self) -> Needs:
        return Needs(tracked_links=frozenset([self.link]))
