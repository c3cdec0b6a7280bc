"""`pause`: a service is frozen, with its sockets open."""

from typing import Literal

from testbed.faults.base import FaultKind
from testbed.spec.base import Name


class Pause(FaultKind):
    rank = 7
    target_kind = "service"

    fault: Literal["pause"]
    service: Name
