"""What the network behind a link does to traffic, by its size, its age or how much has gone before."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from testbed.spec.base import Model, Problem
from testbed.spec.harder import Harder
from testbed.spec.quantities import (
    BitRate,
    ByteCount,
    PositiveDuration,
    Size,
    format_bit_rate,
    format_duration,
    format_size,
)

SMALLEST_MTU, LARGEST_MTU = 576, 1500


def _not_a_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(
            "give the size over which packets vanish, such as 1280, in place of the link's `mtu`"
        )
    return value


HoleSize = Annotated[ByteCount, Field(ge=SMALLEST_MTU, lt=LARGEST_MTU), BeforeValidator(_not_a_switch)]


class Carrier(Model):
    """A field left unset does nothing. No preset sets one, so a change of profile keeps them."""

    nat_idle: Annotated[PositiveDuration | None, Harder.LOWER] = Field(
        None,
        description="A connection silent for this long is [forgotten](field-faults.md), and nobody is told",
    )
    mtu_black_hole: Annotated[HoleSize | None, Harder.LOWER] = Field(
        None, description="Packets over this size vanish, with no ICMP"
    )
    data_cap: Annotated[Size | None, Harder.LOWER] = Field(
        None, description="The link carries this much, in both directions together"
    )
    over_cap: Annotated[BitRate | None, Harder.LOWER] = Field(
        None, description="The rate once `data_cap` is spent. Default: nothing crosses"
    )

    @model_validator(mode="after")
    def _has_a_cap_to_be_over(self) -> Self:
        if self.over_cap is not None and self.data_cap is None:
            raise Problem("needs a data_cap, such as 5MB", "over_cap")
        return self


def describe_carrier(carrier: Carrier) -> list[str]:
    said = []
    if carrier.nat_idle is not None:
        said.append(f"connections forgotten after {format_duration(carrier.nat_idle)} of silence")
    if carrier.mtu_black_hole is not None:
        said.append(f"packets over {carrier.mtu_black_hole} B vanish")
    if carrier.data_cap is not None:
        then = "cut off" if carrier.over_cap is None else f"slowed to {format_bit_rate(carrier.over_cap)}"
        said.append(f"{then} after {format_size(carrier.data_cap)}")
    return said


def require_hole_below(mtu: int, hole: int | None, *location: str) -> None:
    if hole is not None and hole >= mtu:
        raise Problem(
            f"hosts learn the link's `mtu` of {mtu}, so no packet would be larger; take `mtu` off the link",
            *location,
        )
