"""`outage`: nothing crosses a link."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from testbed.faults.base import Cut, FaultKind, Surroundings
from testbed.faults.needs import Needs
from testbed.faults.ranges import Ranges
from testbed.spec.base import Name


class Outage(FaultKind):
    rank = 1
    counts = "packets"
    target_kind = "link"

    fault: Literal["outage"]
    link: Name = "uplink"
    mode: Literal["drop", "reject", "hold"] = Field(
        "drop", description="What becomes of [the packets](links.md)"
    )
    direction: Literal["both", "up", "down"] = Field("both", description="Which way nothing crosses")
    new_address: bool = Field(
        False, description="The connections from before it [stay dead](field-faults.md#a-nat-that-forgets)"
    )

    @classmethod
    def ranges(cls, target: str, around: Surroundings) -> Iterator[Ranges]:
        # Apart, since the tc engine plays only the first.
        yield {"mode": "drop", "direction": ("both", "up", "down")}
        yield {"mode": ("reject", "hold")}
        if around.only_services_cross(target):
            yield {"mode": "drop", "new_address": True}

    @property
    def details(self) -> list[str]:
        fate = {"drop": "dropped", "reject": "rejected", "hold": "held"}[self.mode]
        one_way = [] if self.direction == "both" else [f"{self.direction} only"]
        return [f"packets {fate}", *one_way, *["then a new address"] * self.new_address]

    @property
    def cut(self) -> Cut:
        return Cut(self.mode, ("up", "down") if self.direction == "both" else (self.direction,))

    @property
    def changes_address(self) -> bool:
        return self.new_address

    def needs(self) -> Needs:
        return Needs(tracked_links=frozenset([self.link] if self.new_address else []))
