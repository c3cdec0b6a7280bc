"""The timeline's lower panels: what links carried, and what sites and services used."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from testbed.history.devices import LimitsEvent
from testbed.history.events import ServiceEvent
from testbed.report.run_page.scales import Numbers, Scale, round_up, steps
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Recording
from testbed.scoring.recording.sites import on_the_board
from testbed.scoring.recording.tables import Table
from testbed.spec.quantities import format_bit_rate, format_share, format_size
from testbed.spec.topology import DEVICE, UPLINK

HEIGHT = 56
_MOST_STEPS = 480
_MOST_PLACES, _MOST_SERVICES = 3, 8
_MISHAPS = {"oom_killed": "OOM kill", "restarted": "restart"}


@dataclass(frozen=True)
class Gauge:
    title: str
    subtitle: str
    ticks: list[tuple[float, str]]
    used: str  # SVG paths.
    limit: str = ""
    drops: str = ""
    throttled: str = ""
    marks: list[tuple[float, str]] = field(default_factory=list)


def gauges(recording: Recording, x: Scale, blamed: Collection[str]) -> Iterator[Gauge]:
    """The services that are `blamed` for a failed gate come first."""
    condition, sites = recording.condition, recording.sites
    links = {name: link.group for name, link in condition.links.items()}
    for name, title in _first_copies(links, [UPLINK])[:_MOST_PLACES]:
        if (samples := _under_load(recording.traffic.get(name))) is not None:
            yield from (_link(title, way, samples, x) for way in ("down", "up"))
    for name, title in _first_copies({n: s.group for n, s in condition.sites.items()}, [DEVICE])[
        :_MOST_PLACES
    ]:
        if (samples := _under_load(sites.usage.get(name))) is not None:
            limits = sites.limits.get(name)
            budget = limits["memory"] - limits.get("reserved", 0) if limits and limits["memory"] else None
            mishaps = [event for event in sites.services if event["site"] == name]
            yield _cpu(title, limits, samples, x)
            yield _memory(title, budget, samples, x, _marks(mishaps, recording, x))
    services = {
        name: condition.copies.get(name, name) for name in condition.services if name in sites.by_service
    }
    for name, title in _first_copies(services, blamed)[:_MOST_SERVICES]:
        if (samples := _under_load(sites.by_service[name])) is not None:
            mishaps = [event for event in sites.services if event["service"] == name]
            yield _service_cpu(title, samples, x)
            yield _memory(title, None, samples, x, _marks(mishaps, recording, x), "the service's memory")


def _under_load(samples: Table | None) -> Table | None:
    """The axis begins at time zero, and start-up squeezed into its edge would read as a spike."""
    if samples is None:
        return None
    samples = samples[max(0, int(np.searchsorted(samples["t"], 0, "right")) - 1) :]
    return samples if len(samples) > 1 else None


def success(recording: Recording, x: Scale) -> Gauge:
    """For crowded runs, in which a few failures drawn on top would seem to be most of the requests."""
    slices = min(_MOST_STEPS, len(recording.requests.at) // 50)
    is_right = recording.requests.table["outcome"] <= Outcome.FALLBACK
    counts, edges = np.histogram(recording.requests.at, slices, (x.low, x.high))
    right, _ = np.histogram(recording.requests.at[is_right], edges)
    y = Scale(0, 1, HEIGHT, 0)
    shares = right / np.maximum(counts, 1)
    return Gauge("Requests", "share that succeeded", _ticks(y, format_share), _area(x, y, edges, shares))


def _first_copies(groups: dict[str, str], foremost: Collection[str]) -> list[tuple[str, str]]:
    members = defaultdict(list)
    for name, group in sorted(groups.items(), key=lambda item: item[1] not in foremost):
        members[group].append(name)
    return [(of[0], f"{group}, 1 of {len(of)}" if of[1:] else group) for group, of in members.items()]


def _edges(times: Numbers) -> NDArray[np.intp]:
    """Which samples bound the steps that are drawn."""
    return np.unique(np.linspace(0, len(times) - 1, min(len(times), _MOST_STEPS)).astype(np.intp))


def _rate(times: Numbers, totals: Numbers) -> tuple[Numbers, Numbers]:
    # Samples come in quick pairs at a fault's edges, and one packet between two would read as a flood.
    _, apart = np.unique(np.round(times * 4), return_index=True)
    at = apart[_edges(times[apart])]
    return times[at], np.maximum(np.diff(totals[at]), 0) / np.diff(times[at])


def _area(x: Scale, y: Scale, times: Numbers, values: Numbers) -> str:
    if not len(values):
        return ""
    return f"{steps(x.all(times), y.all(values))}V{HEIGHT}H{x(times[0]):g}Z"


def _ticks(y: Scale, show: Callable[[float], str]) -> list[tuple[float, str]]:
    return [(y(tick), show(tick)) for tick in y.ticks(3 if y.is_log else 2)]


def _link(title: str, way: str, samples: Table, x: Scale) -> Gauge:
    times, bits, capacity, dropped = (
        samples[name] for name in ("t", f"{way}_bits", f"{way}_capacity", f"{way}_dropped")
    )
    edges, rates = _rate(times, bits)
    most = float(np.nanmax(capacity, initial=0))
    top = max(1e5, most, float(rates.max(initial=0)))
    y = Scale(1e3, top * 1.5, HEIGHT, 0, is_log=True)
    at = _edges(times)
    least = np.fmin.reduceat(capacity[:-1], at[:-1])
    losses = np.unique(x.all((times[1:] + times[:-1])[np.diff(dropped) > 0] / 2).round())
    return Gauge(
        title,
        f"{way}, of {format_bit_rate(most)}" if most else way,
        _ticks(y, lambda rate: "≤ " * (rate == y.low) + format_bit_rate(rate)),
        _area(x, y, edges, rates),
        steps(x.all(times[at]), y.all(least)),
        "".join(f"M{place:g} {HEIGHT + 2}v5" for place in losses),
    )


def _cpu(title: str, limits: LimitsEvent | None, samples: Table, x: Scale) -> Gauge:
    cpu, cores = samples["cpu"], limits["cores"] if limits else None
    edges, busy = _rate(samples["t"], on_the_board(cpu, samples["worked"], limits) / cores if cores else cpu)
    peak = float(busy.max(initial=0))
    y = Scale(0, round_up(max(peak, 0.1)) if peak > 1.1 or not cores else 1, HEIGHT, 0)
    subtitle = "CPU, of all its cores" if cores else "CPU, of a host core"
    return Gauge(title, subtitle, _ticks(y, format_share), _area(x, y, edges, busy))


def _service_cpu(title: str, samples: Table, x: Scale) -> Gauge:
    (edges, busy), (_, held) = (_rate(samples["t"], samples[column]) for column in ("busy", "throttled"))
    peak = float(busy.max(initial=0))
    y = Scale(0, round_up(peak) if peak > 1.2 else 1, HEIGHT, 0)
    # The kernel adds up the time for each of the host's cores.
    throttled = _area(x, y, edges, np.minimum(held, busy)) if held.any() else ""
    return Gauge(
        title, "the service's CPU", _ticks(y, format_share), _area(x, y, edges, busy), throttled=throttled
    )


def _marks(events: list[ServiceEvent], recording: Recording, x: Scale) -> list[tuple[float, str]]:
    mishaps = {
        round(x(event["t"] - recording.timeline.zero)): f"{_MISHAPS[event['event']]} of {event['service']}"
        for event in reversed(events)
        if event["event"] in _MISHAPS
    }
    return list(mishaps.items())


def _memory(
    title: str,
    limit: int | None,
    samples: Table,
    x: Scale,
    marks: list[tuple[float, str]],
    what: str = "memory",
) -> Gauge:
    at = _edges(samples["t"])
    held = np.maximum.reduceat(samples["memory"][1:], at[:-1])
    peak = max(float(held.max()), 2**20)
    # A limit far above what was used would flatten the line, and hide a leak.
    drawn = limit if limit and limit < 4 * peak else None
    top = drawn or 2 ** math.ceil(math.log2(peak))
    y = Scale(0, top, HEIGHT, 0)
    return Gauge(
        title,
        f"{what}, of {format_size(limit)}" if limit else what,
        [(y(size), format_size(size)) for size in (0, top / 2, top)],
        _area(x, y, samples["t"][at], held),
        f"M{x.start} 0H{x.end}" if drawn else "",
        marks=marks,
    )
