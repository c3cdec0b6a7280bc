"""What a link should be doing, computed from its shape and from all the faults that are active on it."""

from collections.abc import Iterable
from dataclasses import dataclass
from http.client import responses
from statistics import median
from urllib.parse import urlsplit

from testbed.faults.base import SignIn
from testbed.faults.occurrence import Fault
from testbed.spec.carrier import Carrier
from testbed.spec.links import Shape
from testbed.spec.traces import Trace, trace_key
from testbed.wire.links import CapSettings, CarrierSettings, PortalSettings, RadioSettings, ShaperSettings

# Where outages overlap, the one that lets least through holds.
_HARSHEST_FIRST = ("drop", "reject", "hold")


@dataclass(frozen=True)
class LinkState:
    up: ShaperSettings
    down: ShaperSettings
    mtu: int
    radio: RadioSettings | None
    carrier: CarrierSettings | None


def _trace_with_rtts(shape: Shape, traces: dict[str, Trace]) -> str | None:
    """The trace whose round trips set the delay of both directions."""
    if shape.trace is None or not shape.trace.use_rtt:
        return None
    keys = (trace_key(shape.trace, direction) for direction in ("down", "up"))
    return next((key for key in keys if key is not None and traces[key].rtts), None)


def _portal(sign_in: SignIn) -> PortalSettings:
    def message(status: int, headers: dict[str, str]) -> str:
        framing = {"Content-Length": len(sign_in.body.encode()), "Connection": "close"}
        lines = [f"{name}: {value}" for name, value in (headers | framing).items()]
        return "\r\n".join([f"HTTP/1.1 {status} {responses[status]}", *lines, "", sign_in.body])

    others = {name: value for name, value in sign_in.headers.items() if name != "Location"}
    path = urlsplit(sign_in.headers.get("Location", "")).path
    return PortalSettings(message(sign_in.status, sign_in.headers), path, message(200, others))


def _carrier(own: Carrier | None, shape: Shape, active: list[Fault]) -> CarrierSettings | None:
    """Of limits that overlap, the tightest holds; of portals, the later."""
    carriers: dict[int | None, Carrier] = {None: own} if own else {}
    carriers |= {fault.id: fault.spec.carrier for fault in active if fault.spec.carrier}
    portals = [_portal(fault.spec.sign_in) for fault in active if fault.spec.sign_in]
    settings = CarrierSettings(
        nat_idle=min((c.nat_idle for c in carriers.values() if c.nat_idle), default=None),
        largest_packet=min((c.mtu_black_hole for c in carriers.values() if c.mtu_black_hole), default=None),
        address_changes=tuple(fault.id for fault in active if fault.spec.changes_address),
        caps=tuple(
            CapSettings(fault, c.data_cap, c.over_cap, shape.queue_packets(c.over_cap))
            for fault, c in carriers.items()
            if c.data_cap is not None
        ),
        portal=portals[-1] if portals else None,
    )
    return None if own is None and settings == CarrierSettings() else settings


def link_state(
    shape: Shape, active: Iterable[Fault], traces: dict[str, Trace], carrier: Carrier | None = None
) -> LinkState:
    """Where two link faults set one field, the later to start holds."""
    cuts = []
    timed_by = _trace_with_rtts(shape, traces)
    in_order = sorted(active, key=lambda fault: (fault.start, fault.id))
    for fault in in_order:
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
    return LinkState(shaper("up"), shaper("down"), shape.mtu, radio, _carrier(carrier, shape, in_order))
