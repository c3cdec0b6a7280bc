"""`dns`: a site's lookups of names beyond it fail."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import Field

from testbed.faults.base import FaultKind, Surroundings
from testbed.faults.needs import Needs
from testbed.faults.ranges import Ranges
from testbed.spec.base import Name, Problem


class Dns(FaultKind):
    rank = 3
    counts = "lookups"
    target_kind = "site"
    only_fails_lookups = True

    fault: Literal["dns"]
    site: Name = "device"
    mode: Literal["timeout", "servfail", "nxdomain"] = Field("timeout", description="How lookups fail")

    @classmethod
    def ranges(cls, target: str, around: Surroundings) -> Iterator[Ranges]:
        if around.services_on(target) or any(load.site == target for load in around.loads):
            yield {"mode": ("timeout", "servfail", "nxdomain")}

    @property
    def noun(self) -> str:
        return "DNS failure"

    @property
    def details(self) -> list[str]:
        return ["lookups time out" if self.mode == "timeout" else f"lookups get {self.mode.upper()}"]

    def needs(self) -> Needs:
        return Needs(lookups=frozenset([self.site]))

    def resolved(self, around: Surroundings) -> Self:
        if all(service.site == self.site for service in around.services.values()):
            raise Problem(f"fails lookups of names beyond {self.site}, but every service is on it", "fault")
        return self
