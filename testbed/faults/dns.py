"""`dns`: a site's lookups of names beyond it fail, or are slow."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from testbed.faults.base import FaultKind, Surroundings
from testbed.faults.needs import Needs
from testbed.faults.ranges import Ranges, Span
from testbed.spec.base import Name, Problem
from testbed.spec.harder import Harder
from testbed.spec.quantities import PositiveDuration, format_duration


class Dns(FaultKind):
    rank = 3
    counts = "lookups"
    target_kind = "site"
    only_fails_lookups = True

    fault: Literal["dns"]
    site: Name = "device"
    mode: Literal["timeout", "servfail", "nxdomain", "slow"] = Field(
        "timeout",
        description="`slow` gives the true answer, late. Default: `timeout`, or `slow` with a `delay`",
    )
    delay: Annotated[PositiveDuration | None, Harder.HIGHER] = Field(
        None, description="Each lookup waits this long for its answer"
    )

    @model_validator(mode="before")
    @classmethod
    def _a_delay_alone_is_slow(cls, data: Any) -> Any:
        return {"mode": "slow"} | data if isinstance(data, dict) and data.get("delay") is not None else data

    @model_validator(mode="after")
    def _delays_an_answer(self) -> Self:
        if self.mode == "slow" and self.delay is None:
            raise Problem("needs a delay, such as 2s", "mode")
        if self.mode == "timeout" and self.delay is not None:
            raise Problem("a lookup that times out has no answer to delay; leave out `mode`", "delay")
        return self

    @classmethod
    def ranges(cls, target: str, around: Surroundings) -> Iterator[Ranges]:
        if around.services_on(target) or any(load.site == target for load in around.loads):
            yield {"mode": ("timeout", "servfail", "nxdomain")}
            yield {"delay": Span(0.2, 8, "s")}

    @property
    def noun(self) -> str:
        return "slow DNS" if self.mode == "slow" else "DNS failure"

    @property
    def details(self) -> list[str]:
        if self.mode == "slow":
            return [f"lookups take {format_duration(self.delay or 0)} longer"]
        late = [f"after {format_duration(self.delay)}"] if self.delay else []
        return ["lookups time out" if self.mode == "timeout" else f"lookups get {self.mode.upper()}", *late]

    def needs(self) -> Needs:
        return Needs(lookups=frozenset([self.site]))

    def resolved(self, around: Surroundings) -> Self:
        if all(service.site == self.site for service in around.services.values()):
            raise Problem(f"fails lookups of names beyond {self.site}, but every service is on it", "fault")
        return self
