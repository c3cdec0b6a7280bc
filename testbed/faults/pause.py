"""`pause`: a service is frozen. Its sockets stay open, and the kernel still accepts connections for it."""

from typing import Literal

from testbed.faults.base import FaultKind
from testbed.spec.base import Name


class Pause(FaultKind):
    rank = 7
    counts = "processes"
    target_kind = "service"

    fault: Literal["pause"]
    service: Name
