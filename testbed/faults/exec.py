"""`exec`: a command runs beside a service, inside its limits."""

from typing import Literal

from pydantic import Field

from testbed.faults.base import FaultKind, Surroundings
from testbed.spec.base import Name
from testbed.spec.harder import Harder
from testbed.spec.services import Command


class Exec(FaultKind):
    rank = 10
    target_kind = "service"
    competes_for_resources = True

    fault: Literal["exec"]
    service: Name
    command: Command = Field(min_length=1)

    def harder(self, key: str) -> Harder | None:
        """`for` gives the command time, and the command may as well mend as harm."""
        return None

    def is_momentary(self, around: Surroundings) -> bool:
        return True
