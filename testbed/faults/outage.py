"""`outage`: nothing crosses a link."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from testbed.faults.base import Cut, FaultKind, Surroundings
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

    @classmethod
    def ranges(cls, target: str, around: Surroundings) -> Iterator[Ranges]:
        # Apart, since the tc engine plays only the first.
        yield {"mode": "drop", "direction": ("both", "up", "down")}
        yield {"mode": ("reject", "hold")}

    @property
    def details(self) -> list[str]:
        fate = {"drop": "dropped", "reject": "rejected", "hold": "held"}[self.mode]
        return [f"packets {fate}", *([] if self.direction == "both" else [f"{self.direction} only"])]

    @property
    def cut(self) -> Cut:
        return Cut(self.mode, ("up", "down") if self.direction == "both" else (self.direction,))
