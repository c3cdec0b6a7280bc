"""`clock`: a site's wall clock is in the past, as on a board with no clock chip that has just booted."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field

from testbed.faults.base import FaultKind, Surroundings
from testbed.faults.needs import Needs
from testbed.faults.ranges import Ranges, Span
from testbed.spec.base import Name, Problem
from testbed.spec.harder import Harder
from testbed.spec.quantities import SECONDS, parse_in, typed

_DAY = 24 * 3600
_YEAR = 365 * _DAY
_UNITS = SECONDS | dict.fromkeys(("d", "day", "days"), _DAY) | dict.fromkeys(("y", "year", "years"), _YEAR)
# Nearer to 1970, a deadline on the wall clock could not be told from one on the monotonic clock.
_FURTHEST = 30 * _YEAR


def _parse_lag(value: object) -> int:
    seconds = parse_in(_UNITS, "duration", "2h or 30d")(value)
    if not 1 <= seconds <= _FURTHEST or seconds % 1:
        raise ValueError("must be whole seconds, from 1s to 30y")
    return int(seconds)


class Clock(FaultKind):
    counts = "processes"
    target_kind = "site"

    fault: Literal["clock"]
    site: Name = "device"
    behind: Annotated[int, typed(_parse_lag), Harder.HIGHER] = Field(
        _YEAR, description="From `1s` to `30y`, such as `30d`. Default: `1y`"
    )

    @classmethod
    def ranges(cls, target: str, around: Surroundings) -> Iterator[Ranges]:
        if around.services_on(target):
            yield {"behind": Span(2, 3650, "d", whole=True)}

    @property
    def noun(self) -> str:
        return "clock in the past"

    @property
    def details(self) -> list[str]:
        sizes = ((_YEAR, "y"), (_DAY, "d"), (3600, "h"), (60, "min"), (1, "s"))
        size, unit = next(pair for pair in sizes if self.behind >= pair[0])
        return [f"{self.behind / size:.3g} {unit} behind"]

    def needs(self) -> Needs:
        return Needs(clocks=frozenset([self.site]))

    def resolved(self, around: Surroundings) -> Self:
        if all(service.builtin or service.external for service in around.services_on(self.site)):
            raise Problem(f"none of your own services is on {self.site}, to read its clock", "site")
        return self
