"""The timeline's lower panels: what links carried, and what sites used."""

import json
import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from testbed.history.events import Event
from testbed.history.folder import RunFolder
from testbed.report.run_page.scales import Numbers, Scale, round_up, steps
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Recording
from testbed.scoring.recording.sites import on_the_board
from testbed.spec.quantities import format_bit_rate, format_share, format_size
from testbed.spec.topology import DEVICE, UPLINK

HEIGHT = 56
_MOST_STEPS = 480
_MOST_PLACES = 3
_MISHAPS = {"oom_killed": "OOM kill", "restarted": "restart"}


@dataclass(frozen=True)
class Gauge:
    title: str
    subtitle: str
    ticks: list[tuple[float, str]]
    used: str  # SVG paths.
    limit: str = ""
    drops: str = ""
    marks: list[tuple[float, str]] = field(default_factory=list)


class Samples:
    """The samples of links and sites in a condition's history."""

    def __init__(self, folder: RunFolder, condition: str) -> None:
        self._rows: dict[tuple[str, str], array[float]] = defaultdict(lambda: array("d"))
        with folder.history_path(condition).open("rb") as file:
            for line in file:
                if not line.startswith(b'{"type":"request"'):  # Nearly all do, and parsing them is slow.
                    with suppress(ValueError, KeyError, TypeError):  # Scoring has raised a doubt over it.
                        self._keep(json.loads(line))

    def _keep(self, event: Event) -> None:
        if event["type"] == "usage":
            self._rows[event["site"], "site"] += array(
                "d", [event["t"], event["cpu"], event["memory"], event.get("worked", 0)]
            )
        elif event["type"] == "traffic":
            for name, way in (("down", event["down"]), ("up", event["up"])):
                capacity = math.nan if way["capacity"] is None else way["capacity"]
                row = [event["t"], way["delivered_bytes"] * 8, capacity, sum(way["dropped"].values())]
                self._rows[event["link"], name] += array("d", row)

    def columns(self, name: str, kind: str, zero: float) -> Numbers | None:
        """Times, a running total, a level, and packets dropped."""
        rows = np.array(self._rows.get((name, kind), [])).reshape(-1, 4) - [zero, 0, 0, 0]
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        # The axis begins at time zero, and start-up squeezed into its edge would read as a spike.
        rows = rows[max(0, int(np.searchsorted(rows[:, 0], 0, "right")) - 1) :]
        return rows.T if len(rows) > 1 else None


def gauges(recording: Recording, samples: Samples, x: Scale) -> Iterator[Gauge]:
    condition = recording.condition
    for name, title in _first_copies({n: link.group for n, link in condition.links.items()}, UPLINK):
        for way in ("down", "up"):
            if (columns := samples.columns(name, way, recording.timeline.zero)) is not None:
                yield _link(title, way, columns, x)
    for name, title in _first_copies({n: site.group for n, site in condition.sites.items()}, DEVICE):
        if (columns := samples.columns(name, "site", recording.timeline.zero)) is not None:
            yield _cpu(title, name, recording, columns, x)
            yield _memory(title, name, recording, columns, x)


def success(recording: Recording, x: Scale) -> Gauge:
    """For crowded runs, in which a few failures drawn on top would seem to be most of the requests."""
    slices = min(_MOST_STEPS, len(recording.requests.at) // 50)
    is_right = recording.requests.table["outcome"] <= Outcome.FALLBACK
    counts, edges = np.histogram(recording.requests.at, slices, (x.low, x.high))
    right, _ = np.histogram(recording.requests.at[is_right], edges)
    y = Scale(0, 1, HEIGHT, 0)
    shares = right / np.maximum(counts, 1)
    return Gauge("Requests", "share that succeeded", _ticks(y, format_share), _area(x, y, edges, shares))


def _first_copies(groups: dict[str, str], foremost: str) -> list[tuple[str, str]]:
    members = defaultdict(list)
    for name, group in sorted(groups.items(), key=lambda item: item[1] != foremost):
        members[group].append(name)
    titled = [(of[0], f"{group}, 1 of {len(of)}" if of[1:] else group) for group, of in members.items()]
    return titled[:_MOST_PLACES]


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


def _link(title: str, way: str, columns: Numbers, x: Scale) -> Gauge:
    times, bits, capacity, dropped = columns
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


def _cpu(title: str, site: str, recording: Recording, columns: Numbers, x: Scale) -> Gauge:
    (times, cpu, _, worked), limits = columns, recording.sites.limits.get(site)
    cores = limits["cores"] if limits else None
    edges, busy = _rate(times, on_the_board(cpu, worked, limits) / cores if cores else cpu)
    peak = float(busy.max(initial=0))
    y = Scale(0, round_up(max(peak, 0.1)) if peak > 1.1 or not cores else 1, HEIGHT, 0)
    subtitle = "CPU, of all its cores" if cores else "CPU, of a host core"
    return Gauge(title, subtitle, _ticks(y, format_share), _area(x, y, edges, busy))


def _memory(title: str, site: str, recording: Recording, columns: Numbers, x: Scale) -> Gauge:
    times, _, memory, _ = columns
    at = _edges(times)
    held = np.maximum.reduceat(memory[1:], at[:-1])
    limits = recording.sites.limits.get(site)
    limit = limits["memory"] - limits.get("reserved", 0) if limits and limits["memory"] else None
    peak = max(float(held.max()), 2**20)
    # A limit far above what was used would flatten the line, and hide a leak.
    drawn = limit if limit and limit < 4 * peak else None
    top = drawn or 2 ** math.ceil(math.log2(peak))
    y = Scale(0, top, HEIGHT, 0)
    mishaps = {
        round(x(event["t"] - recording.timeline.zero)): f"{_MISHAPS[event['event']]} of {event['service']}"
        for event in reversed(recording.sites.services)
        if event["site"] == site and event["event"] in _MISHAPS
    }
    return Gauge(
        title,
        f"memory, of {format_size(limit)}" if limit else "memory",
        [(y(size), format_size(size)) for size in (0, top / 2, top)],
        _area(x, y, times[at], held),
        f"M{x.start} 0H{x.end}" if drawn else "",
        marks=list(mishaps.items()),
    )
