"""`pressure`: something else on the device takes its processor, memory or disk, or it runs hot."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from testbed.faults.base import FaultKind, Surroundings
from testbed.faults.needs import Needs
from testbed.faults.ranges import Ranges, Span
from testbed.spec.base import Name, Problem
from testbed.spec.harder import Harder
from testbed.spec.hardware import Hardware
from testbed.spec.quantities import Share, format_share, format_size, parse_share, parse_size, typed


def _size_or_share(value: object) -> float:
    if not str(value).rstrip().endswith(("%", "percent")):
        size = parse_size(value)
        if size < 2**20:
            raise ValueError(f"{value} is too little to matter; give at least 1MB")
        return size
    if (share := parse_share(value)) > 1:
        raise ValueError(f"{value} is more than all of the memory")
    return share


# Up to 1 it is a share; no size is that small.
SizeOrShare = Annotated[float, Field(gt=0), typed(_size_or_share)]


class Pressure(FaultKind):
    rank = 9
    counts = "processes, bytes"
    target_kind = "site"
    competes_for_resources = True

    fault: Literal["pressure"]
    site: Name = "device"
    cpu: Annotated[Share | None, Harder.HIGHER] = Field(
        None,
        description="A process on each of the site's cores wants this share of the time, and competes "
        "with the services as an equal",
    )
    memory: Annotated[SizeOrShare | None, Harder.HIGHER] = Field(
        None,
        description="This size, or this share of the services' budget, is taken from it. Their files "
        "are dropped first; then a service is OOM-killed",
    )
    disk: Annotated[Share | None, Harder.HIGHER] = Field(
        None, description="The site's disk is filled to this share; `100%` is full"
    )
    slowdown: Annotated[float | None, Harder.HIGHER] = Field(
        None, gt=1, le=20, description="A hot chip: each core is this many times slower than it was"
    )

    @model_validator(mode="after")
    def _presses_something(self) -> Self:
        if not (self.cpu or self.memory or self.disk or self.slowdown):
            raise ValueError("a pressure fault needs cpu, memory, disk or slowdown, such as cpu: 80%")
        return self

    @classmethod
    def ranges(cls, target: str, around: Surroundings) -> Iterator[Ranges]:
        if not (services := around.services_on(target)):
            return
        yield {"cpu": Span(30, 100, "%")}
        yield {"memory": Span(20, 95, "%")}
        yield {"slowdown": Span(1.5, 10)}
        # Only named volumes are on a disk that can be filled, and with no size it would take 64 GB to fill.
        disk = (around.hardware(target) or Hardware()).disk
        if disk and disk.size and any(v.type == "volume" for service in services for v in service.volumes):
            yield {"disk": Span(90, 100, "%")}

    def _pressed(self) -> dict[str, str]:
        """What is under pressure, and how much."""
        pressed = {}
        if self.cpu:
            pressed["CPU"] = f"{format_share(self.cpu)} of each core"
        if self.memory:
            pressed["memory"] = (
                f"{(format_share if self.memory <= 1 else format_size)(self.memory)} of memory"
            )
        if self.disk:
            pressed["disk"] = f"disk {format_share(self.disk)} full"
        if self.slowdown:
            pressed["thermal"] = f"{self.slowdown:g} times slower"
        return pressed

    @property
    def noun(self) -> str:
        return f"{' and '.join(self._pressed())} pressure"

    @property
    def details(self) -> list[str]:
        return list(self._pressed().values())

    def needs(self) -> Needs:
        def here_if(wanted: object) -> frozenset[str]:
            return frozenset([self.site] if wanted else [])

        return Needs(
            other_work=here_if(self.cpu or self.memory),
            bounded_memory=here_if(self.memory),
            pacing=here_if(self.slowdown),
            bounded_disks=here_if(self.disk),
        )

    def bytes_of(self, budget: int) -> int:
        memory = self.memory or 0
        return round(memory * budget if memory <= 1 else memory)

    def resolved(self, around: Surroundings) -> Self:
        if self.memory is None:
            return self
        hardware = around.hardware(self.site)
        if hardware is None or hardware.budget is None:
            raise Problem(f"{self.site} has no memory limit to press on; give its hardware one", "memory")
        if self.bytes_of(hardware.budget) > hardware.budget:
            raise Problem(f"the services of {self.site} have only {format_size(hardware.budget)}", "memory")
        return self
