"""`exec`: a command runs beside a service, inside its limits."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from testbed.faults.base import FaultKind, Surroundings
from testbed.faults.ranges import Ranges
from testbed.spec.base import Name
from testbed.spec.harder import Harder
from testbed.spec.services import Command


class Exec(FaultKind):
    rank = 10
    counts = "commands"
    target_kind = "service"
    competes_for_resources = True

    fault: Literal["exec"]
    service: Name
    command: Command = Field(
        min_length=1,
        description="It must exit with 0 within 60 s, or `for`. Its output goes into the service's log",
    )

    @classmethod
    def ranges(cls, target: str, around: Surroundings) -> Iterator[Ranges]:
        """None, since only the user knows a command that the service has."""
        yield from ()

    @property
    def noun(self) -> str:
        return "command"

    def harder(self, key: str) -> Harder | None:
        """`for` gives the command time, and the command may as well mend as harm."""
        return None

    def is_momentary(self, around: Surroundings) -> bool:
        return True
