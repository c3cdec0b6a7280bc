"""`link`, and every other kind that changes what a link does with packets."""

from collections.abc import Iterator
from contextlib import contextmanager

from testbed.faults.base import FaultKind
from testbed.history.traffic import TrafficEvent
from testbed.rig.faults.injection import Injection


@contextmanager
def apply(injection: Injection, spec: FaultKind, counts: tuple[str, ...] = ()) -> Iterator[None]:
    """`counts` names the carrier's counters that tell what this kind did."""
    links = injection.stage.network.links
    copies = links.named(spec.target)
    directions = spec.cut.directions if spec.cut else ("up", "down")

    def offered(traffic: TrafficEvent) -> int:
        ways = {"up": traffic["up"], "down": traffic["down"]}
        return sum(ways[direction]["offered_packets"] for direction in directions)

    def carried(samples: list[TrafficEvent], count: str) -> int:
        return sum(sample.get("carrier", {}).get(count, 0) for sample in samples)

    untouched = links.sample(copies) if counts else []  # A NAT forgets at the instant that it is changed.
    first = links.set_active(copies, injection.fault, True)
    yield
    last = links.set_active(copies, injection.fault, False)
    injection.touched["packets"] = sum(map(offered, last)) - sum(map(offered, first))
    for count in counts:
        injection.touched[count] = carried(last, count) - carried(untouched, count)
