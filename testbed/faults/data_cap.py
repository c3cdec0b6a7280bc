"""`data_cap`: a link carries so many more bytes, and is then cut off or slowed."""

from typing import Annotated, Literal

from pydantic import Field

from testbed.faults.carried import Carried
from testbed.faults.ranges import Span
from testbed.spec.carrier import Carrier
from testbed.spec.harder import Harder
from testbed.spec.quantities import BitRate, Size


class DataCap(Carried):
    counts = "packets, bytes"
    # A cap that cuts the link off would show nothing that an outage does not.
    ways = ({"allowance": Span(1, 500, "kB"), "then": Span(16, 256, "kbit")},)

    fault: Literal["data_cap"]
    allowance: Annotated[Size, Harder.LOWER] = Field(description="What is left when the fault begins")
    then: Annotated[BitRate | None, Harder.LOWER] = Field(
        None, description="The rate once it is spent. Default: nothing crosses"
    )

    @property
    def carrier(self) -> Carrier:
        return Carrier(data_cap=self.allowance, over_cap=self.then)
