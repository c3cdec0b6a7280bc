"""`kill`: a service gets SIGKILL, and starts again when `for` ends or by its restart policy."""

from typing import Literal

from testbed.faults.base import FaultKind, Surroundings
from testbed.spec.base import Name


class Kill(FaultKind):
    rank = 6
    counts = "processes"
    target_kind = "service"
    stops_processes = True
    lifting_takes = 3.0  # The service is started again.

    fault: Literal["kill"]
    service: Name

    def is_momentary(self, around: Surroundings) -> bool:
        return around.services[self.service].restart != "no"
