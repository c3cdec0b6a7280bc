"""What the faults share that the network behind a link commits."""

from collections.abc import Iterator
from typing import ClassVar

from testbed.faults.base import FaultKind, Surroundings
from testbed.faults.ranges import Ranges
from testbed.spec.base import Name
from testbed.spec.carrier import describe_carrier


class Carried(FaultKind):
    target_kind = "link"
    ways: ClassVar[tuple[Ranges, ...]]

    link: Name = "uplink"

    @classmethod
    def ranges(cls, target: str, around: Surroundings) -> Iterator[Ranges]:
        if around.only_services_cross(target):
            yield from cls.ways

    @property
    def details(self) -> list[str]:
        return describe_carrier(self.carrier) if self.carrier else []
