"""What a link should be doing, computed from its shape and from all the faults that are active on it."""

from collections.abc import Iterable
from dataclasses import dataclass

from testbed.rig.network.lane import LaneSettings
from testbed.rig.network.radio import RadioSettings
from testbed.scenario.faults import Fault, Outage
from testbed.scenario.links import Shape
from testbed.scenario.traces import Trace, trace_key

# Where outages overlap, the one that lets least through holds.
_HARSHEST_FIRST = ("drop", "reject", "hold")


@dataclass(frozen=True)
class LinkState:
    up: LaneSettings
    down: LaneSettings
    mtu: int
    radio: RadioSettings | None


def link_state(shape: Shape, active: Iterable[Fault], traces: dict[str, Trace]) -> LinkState:
    """Where two link faults set one field, the later to start holds."""
    outages = []
    for fault in sorted(active, key=lambda fault: (fault.start, fault.id)):
        if isinstance(fault.spec, Outage):
            outages.append(fault.spec)
        else:
            shape = shape.overridden({name: getattr(fault.spec, name) for name in fault.changes})

    def lane(direction: str) -> LaneSettings:
        modes = {outage.mode for outage in outages if outage.direction in ("both", direction)}
        rate, trace = getattr(shape, direction), trace_key(shape.trace, direction)
        return LaneSettings(
            rate=rate,
            delay=shape.rtt / 2,
            jitter=shape.jitter,
            loss=shape.loss,
            burst=shape.burst,
            reorder=shape.reorder,
            corrupt=shape.corrupt,
            duplicate=shape.duplicate,
            queue=shape.queue_packets(traces[trace].mean_rate if trace else rate),
            trace=trace,
            outage=next((mode for mode in _HARSHEST_FIRST if mode in modes), None),
        )

    radio = RadioSettings(**shape.radio.model_dump(exclude={"kind"})) if shape.radio else None
    return LinkState(lane("up"), lane("down"), shape.mtu, radio)
