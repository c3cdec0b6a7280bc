"""`outage` and `link`: both change what a link does with packets."""

from collections.abc import Iterator
from contextlib import contextmanager

from testbed.faults.base import FaultKind
from testbed.history.traffic import TrafficEvent
from testbed.rig.faults.injection import Injection


@contextmanager
def apply(injection: Injection, spec: FaultKind) -> Iterator[None]:
    links = injection.stage.network.links
    copies = links.named(spec.target)
    directions = spec.cut.directions if spec.cut else ("up", "down")

    def offered(traffic: TrafficEvent) -> int:
        counts = {"up": traffic["up"], "down": traffic["down"]}
        return sum(counts[direction]["offered_packets"] for direction in directions)

    before = sum(map(offered, links.set_active(copies, injection.fault, True)))
    yield
    injection.touched["packets"] = (
        sum(map(offered, links.set_active(copies, injection.fault, False))) - before
    )
