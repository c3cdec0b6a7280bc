"""A fault at its time."""

from collections.abc import Sequence

from pydantic import Field

from testbed.faults.kinds import FaultSpec
from testbed.spec.base import Model
from testbed.spec.links import Shape


class Fault(Model):
    """One occurrence of a timeline entry. The occurrences of a repeated entry share a name."""

    id: int
    name: str
    start: float
    end: float | None = Field(description="None: it lasts until the last request has ended")
    generated: bool = False
    spec: FaultSpec
    changes: list[str] = Field([], description="For a link fault, the shape's fields that it sets")

    def reshaped(self, shape: Shape) -> Shape:
        """Its link's shape while it lasts."""
        return shape.overridden({name: getattr(self.spec.shape, name) for name in self.changes})


def breaking_or_all(faults: Sequence[Fault]) -> list[Fault]:
    """Without those that only add load, unless there are no others."""
    return [fault for fault in faults if not fault.spec.request_rate] or list(faults)
