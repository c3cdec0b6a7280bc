"""`power_cut`: a site goes silent, its services die, and what they had not synced is lost."""

from typing import Literal

from testbed.faults.base import FaultKind
from testbed.faults.needs import Needs
from testbed.spec.base import Name


class PowerCut(FaultKind):
    rank = 8
    counts = "processes"
    target_kind = "site"
    stops_processes = True
    loses_unsynced_writes = True

    fault: Literal["power_cut"]
    site: Name = "device"

    def needs(self) -> Needs:
        return Needs(volatile_disks=frozenset([self.site]))
