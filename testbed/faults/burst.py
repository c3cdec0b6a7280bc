"""`burst`: a load sends at a higher rate for a while."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field

from testbed.faults.base import FaultKind, Surroundings
from testbed.faults.ranges import Ranges, Span
from testbed.spec.arrivals import Replay, RequestRate
from testbed.spec.base import Name, Problem
from testbed.spec.harder import Harder
from testbed.spec.quantities import format_rate

_MOST_DRAWN = 1000  # Requests a second from all copies, which one generator process sends on time.


class LoadBurst(FaultKind):
    rank = 50
    counts = "requests"
    target_kind = "load"
    competes_for_resources = True

    fault: Literal["burst"]
    load: Name | None = Field(None, description="Its target. Default: the only one")
    rate: Annotated[RequestRate, Harder.HIGHER] = Field(description="In place of the load's own")

    @classmethod
    def ranges(cls, target: str, around: Surroundings) -> Iterator[Ranges]:
        load = around.load(target)
        most = _MOST_DRAWN / max(1, sum(site.group == load.site for site in around.sites.values()))
        if load.rate and 2 * load.rate <= most:
            yield {"rate": Span(2 * load.rate, min(10 * load.rate, most), "/s")}

    @property
    def details(self) -> list[str]:
        return [format_rate(self.rate)]

    @property
    def request_rate(self) -> float:
        return self.rate

    def resolved(self, around: Surroundings) -> Self:
        if self.load is None and len(around.loads) > 1:
            raise Problem(f"say which `load`: {', '.join(load.name for load in around.loads)}", "fault")
        load = around.load(self.load or around.loads[0].name)
        if load.rate is None or isinstance(load.arrivals, Replay):
            decider = "locustfile" if load.locustfile else "trace"
            raise Problem(f"the {decider} of {load.name} decides when its requests start", "fault")
        if self.rate < load.rate:
            raise Problem(f"takes the place of {format_rate(load.rate)}, so it cannot be lower", "rate")
        return self.model_copy(update={"load": load.name})
