"""`outage`: nothing crosses a link."""

from typing import Literal

from testbed.faults.base import Cut, FaultKind
from testbed.spec.base import Name


class Outage(FaultKind):
    rank = 1
    target_kind = "link"

    fault: Literal["outage"]
    link: Name = "uplink"
    mode: Literal["drop", "reject", "hold"] = "drop"
    direction: Literal["both", "up", "down"] = "both"

    @property
    def cut(self) -> Cut:
        return Cut(self.mode, ("up", "down") if self.direction == "both" else (self.direction,))
