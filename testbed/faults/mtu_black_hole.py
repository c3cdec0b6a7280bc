"""`mtu_black_hole`: large packets vanish, and no ICMP tells the sender to make them smaller."""

from typing import Annotated, Literal, Self

from pydantic import Field

from testbed.faults.base import Surroundings
from testbed.faults.carried import Carried
from testbed.faults.ranges import Span
from testbed.spec.carrier import SMALLEST_MTU, Carrier, HoleSize, require_hole_below
from testbed.spec.harder import Harder


class MtuBlackHole(Carried):
    counts = "packets"
    ways = ({"mtu": Span(SMALLEST_MTU, 1400, whole=True)},)

    fault: Literal["mtu_black_hole"]
    mtu: Annotated[HoleSize, Harder.LOWER] = Field(1280, description="The largest packet that crosses")

    @property
    def noun(self) -> str:
        return "MTU black hole"

    @property
    def carrier(self) -> Carrier:
        return Carrier(mtu_black_hole=self.mtu)

    def resolved(self, around: Surroundings) -> Self:
        require_hole_below(around.link(self.link).shape.mtu, self.mtu, "mtu")
        return self
