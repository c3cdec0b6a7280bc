"""`outage` and `link`: both change what a link does with packets."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from testbed.faults.link import LinkChange
from testbed.faults.occurrence import Fault
from testbed.faults.outage import Outage
from testbed.history.traffic import TrafficEvent
from testbed.rig.stage import Stage


@contextmanager
def change_link(
    stage: Stage, fault: Fault, spec: Outage | LinkChange, touched: Counter[str]
) -> Iterator[None]:
    direction = spec.direction if isinstance(spec, Outage) else "both"

    def offered(traffic: TrafficEvent) -> int:
        up, down = traffic["up"]["offered_packets"], traffic["down"]["offered_packets"]
        return {"up": up, "down": down, "both": up + down}[direction]

    links = stage.links.named(spec.link)
    before = sum(map(offered, stage.links.set_active(links, fault, True)))
    yield
    touched["packets"] = sum(map(offered, stage.links.set_active(links, fault, False))) - before
