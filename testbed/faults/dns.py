"""`dns`: a site's lookups of names beyond it fail."""

from typing import Literal, Self

from testbed.faults.base import FaultKind, Surroundings
from testbed.faults.needs import Needs
from testbed.spec.base import Name, Problem


class Dns(FaultKind):
    rank = 3
    target_kind = "site"
    only_fails_lookups = True

    fault: Literal["dns"]
    site: Name = "device"
    mode: Literal["timeout", "servfail", "nxdomain"] = "timeout"

    def needs(self) -> Needs:
        return Needs(lookups=frozenset([self.site]))

    def resolved(self, around: Surroundings) -> Self:
        if all(service.site == self.site for service in around.services.values()):
            raise Problem(f"fails lookups of names beyond {self.site}, but every service is on it", "fault")
        return self
