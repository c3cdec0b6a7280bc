"""An estimate of the device's energy, from its CPU time, its preset's watts and its radio's states."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from testbed.scoring.device_result import EnergyEstimate
from testbed.scoring.measure import NO_REQUESTS, Measure
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.recording import Recording
from testbed.scoring.recording.sites import on_the_board
from testbed.scoring.recording.tables import Table
from testbed.scoring.spans import Span
from testbed.spec.topology import DEVICE, UPLINK

# From attdevsupport/VideoOptimzer, b826417, i997.conf and lte.conf: watts in each state, and joules a byte.
# LTE's `active` and `idle` are means over its sleep cycles.
_RADIOS = {
    "3g": {"waking": 0.65, "active": 1.3, "low": 0.3},
    "lte": {"waking": 1.21, "active": 1.09, "idle": 0.02, "sent": 0.43839 * 8e-6, "received": 0.05197 * 8e-6},
}


@dataclass(frozen=True)
class _Joules:
    idle: float
    cpu: float
    radio: float | None

    @property
    def total(self) -> float:
        return self.idle + self.cpu + (self.radio or 0)


def _gained(table: Table, column: str, spans: Sequence[Span]) -> float:
    return sum(float(np.diff(np.interp(span, table["t"], table[column]))[0]) for span in spans)


def _within_run(recording: Recording, spans: Sequence[Span]) -> list[Span]:
    """Work that outlasts the run is paid for too, up to the end of the last request."""
    requests = recording.requests.table
    last = max(recording.horizon, float((requests["at"] + requests["latency"]).max(initial=0)))
    return [(max(start, 0), min(end, last)) for start, end in spans if start < last]


def _why_not(recording: Recording, site: str) -> str | None:
    hardware = recording.condition.sites[site].hardware
    if hardware is None or hardware.power is None:
        return "no figure for this device's power has a source"
    if site in recording.sites.limits and recording.sites.limits[site]["emulated"]:
        return "CPU time under qemu says nothing of the device's"
    return None


def _radio(recording: Recording, site: str, spans: Sequence[Span]) -> float | None:
    condition = recording.condition
    for name, link in condition.links.items():
        if link.group == UPLINK and link.near == site and name in recording.traffic:
            changes = (f.spec.shape for f in condition.faults if f.spec.aims_at("link", name, link.group))
            radios = [shape.radio for shape in (link.shape, *changes) if shape is not None]
            if radio := next(filter(None, radios), None):
                rates = _RADIOS[radio.kind].items()
                return sum(rate * _gained(recording.traffic[name], column, spans) for column, rate in rates)
    return None


def _joules(recording: Recording, site: str, spans: Sequence[Span]) -> _Joules:
    hardware = recording.condition.sites[site].hardware
    assert hardware is not None and hardware.power is not None
    cores = 0.0
    if (usage := recording.sites.usage.get(site)) is not None:
        # A hot chip takes longer over the same work at less power, so its own factor is left out.
        worked = on_the_board(usage["cpu"], usage["worked"], recording.sites.limits.get(site))
        cores = sum(float(np.diff(np.interp(span, usage["t"], worked))[0]) for span in spans)
    idle = hardware.power.idle * sum(end - start for start, end in spans)
    return _Joules(idle, hardware.power.core * cores, _radio(recording, site, spans))


def energy_per_request(stretch: Stretch) -> Measure:
    """All that the device drew in that time, its idle power included, over the requests."""
    recording, window, requests = stretch.recording, stretch.window, len(stretch.requests)
    sites = [name for name, site in recording.condition.sites.items() if site.group == DEVICE]
    if reason := _why_not(recording, sites[0]):
        return Measure(reason=reason)
    if not requests:
        return NO_REQUESTS
    spans = {site: _within_run(recording, own) for site in sites if (own := window.spans_at(site))}
    return Measure(sum(_joules(recording, site, own).total for site, own in spans.items()) / requests)


def site_energy(recording: Recording, site: str) -> EnergyEstimate | None:
    spans = _within_run(recording, [(0, np.inf)])
    if _why_not(recording, site) or not spans:
        return None
    joules, seconds = _joules(recording, site, spans), spans[0][1]
    hardware = recording.condition.sites[site].hardware
    battery = hardware and hardware.battery
    return EnergyEstimate(
        watts=joules.total / seconds,
        idle_watts=joules.idle / seconds,
        cpu_watts=joules.cpu / seconds,
        radio_watts=None if joules.radio is None else joules.radio / seconds,
        battery_hours=battery * seconds / joules.total / 3600 if battery and joules.total else None,
    )
