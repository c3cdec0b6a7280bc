"""What a link should be doing, computed from its shape and from all the faults that are active on it."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

from testbed.faults.occurrence import Fault
from testbed.spec.links import Shape
from testbed.spec.traces import Trace, trace_key
from testbed.wire.links import RadioSettings, ShaperSettings

# Where outages overlap, the one that lets least through holds.
_HARSHEST_FIRST = ("drop", "reject", "hold")


@dataclass(frozen=True)
class LinkState:
    up: ShaperSettings
    down: ShaperSettings
    mtu: int
    radio: RadioSettings | None


def _trace_with_rtts(shape: Shape, traces: dict[str, Trace]) -> str | None:
    """The trace whose round trips set the delay of both directions."""
    if shape.trace is None or not shape.trace.use_rtt:
        return None
    keys = (trace_key(shape.trace, direction) for direction in ("down", "up"))
    return next((key for key in keys if key is not None and traces[key].rtts), None)


def link_state(shape: Shape, active: Iterable[Fault], traces: dict[str, Trace]) -> LinkState:
    """Where two link faults set one field, the later to start holds."""
    cuts = []
    timed_by = _trace_with_rtts(shape, traces)
    for fault in sorted(active, key=lambda fault: (fault.start, fault.id)):
        if fault.spec.cut is not None:
            cuts.append(fault.spec.cut)
        shape = fault.reshaped(shape)
        # A fault that changes only a rate leaves the recorded round trips playing.
        if {"rtt", "trace"}.intersection(fault.changes):
            timed_by = _trace_with_rtts(shape, traces)
    if timed_by is not None:  # The default queue holds one round trip.
        shape = shape.model_copy(update={"rtt": median(traces[timed_by].rtts or ())})

    def shaper(direction: str) -> ShaperSettings:
        modes = {cut.mode for cut in cuts if direction in cut.directions}
        rate, trace = getattr(shape, direction), trace_key(shape.trace, direction)
        return ShaperSettings(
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
            delay_trace=timed_by,
            outage=next((mode for mode in _HARSHEST_FIRST if mode in modes), None),
        )

    radio = RadioSettings(**shape.radio.model_dump(exclude={"kind"})) if shape.radio else None
    return LinkState(shaper("up"), shaper("down"), shape.mtu, radio)
