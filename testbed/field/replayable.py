"""A survey as the files that a scenario takes, and in words."""

import math
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from testbed.errors import InputError
from testbed.field.journal import read_journal
from testbed.field.packets import IPV4_HEADERS, SMALL_REPLY, SMALL_REQUEST
from testbed.field.survey import WAYS, Numbers, Samples, Survey, survey
from testbed.field.trains import FASTEST
from testbed.history.folder import RunFolder
from testbed.spec.links import Shape
from testbed.spec.profile import Profile, Source
from testbed.spec.quantities import format_bit_rate, format_duration, format_share, format_size

TRACE, PROFILE, TYPICAL = "trace.csv", "profile.json", "typical.json"
_MOST_ROWS = 10_000  # But for those that outages add.
_FEWEST_PINGS = 7  # To a row's round trip.
_PING_BITS = (SMALL_REQUEST + SMALL_REPLY + 2 * IPV4_HEADERS) * 8 / 2  # Each way.
_LONGEST_LISTED = 5
_FEW_SAMPLES, _SPARSE = 10, 10.0
_LEAD_IN = 20.0


class Row(NamedTuple):
    start: float
    end: float
    down: float
    up: float
    rtt: float | None  # None in an outage.

    def __str__(self) -> str:
        rtt = "" if self.rtt is None else f"{self.rtt * 1e3:.1f}"
        return f"{self.start:.2f},{self.down / 1e3:.1f},{self.up / 1e3:.1f},{rtt}\n"


def rows_of(found: Survey) -> Iterator[Row]:
    step = max(1, math.ceil(found.seconds / _MOST_ROWS))
    edges = [0, *(edge for outage in found.outages for edge in outage), found.seconds]
    for place, (start, end) in enumerate(pairwise(round(edge, 2) for edge in edges)):
        if end <= start:
            continue
        is_outage = place % 2
        # A link is often another one after an outage, so samples from its other side are a last resort.
        down, up, rtts = (_within(one, start, end) for one in (*found.capacities.values(), found.round_trips))
        for begins, ends in pairwise(
            np.linspace(start, end, max(1, round((end - start) / step)) + 1).tolist()
        ):
            if is_outage:
                yield Row(begins, ends, 0, 0, None)
            else:
                rtt = float(np.median(_near(rtts, begins, ends, _FEWEST_PINGS)))
                down_rate, up_rate = (float(_near(way, begins, ends, 1).mean()) for way in (down, up))
                # A replay takes that time again, and on a slow link it is much of the round trip.
                sending = _PING_BITS / down_rate + _PING_BITS / up_rate
                yield Row(begins, ends, down_rate, up_rate, max(rtt - sending, rtt / 2))


def _within(samples: Samples, start: float, end: float) -> Samples:
    first, last = np.searchsorted(samples.times, [start, end])
    return Samples(samples.times[first:last], samples.values[first:last]) if first < last else samples


def _near(samples: Samples, start: float, end: float, fewest: int) -> Numbers:
    """Those in a row, or the nearest to its middle if they are too few."""
    first, last = np.searchsorted(samples.times, [start, end])
    if last - first >= fewest:
        return samples.values[first:last]
    around = slice(max(0, first - fewest), last + fewest)
    nearest = np.argsort(np.abs(samples.times[around] - (start + end) / 2), kind="stable")[:fewest]
    return samples.values[around][nearest]


def write_replayable(folder: Path) -> str:
    """Writes the trace and the profiles from the log. Gives a summary."""
    found = survey(read_journal(folder))
    if found is None or not all(len(one.times) for one in (found.round_trips, *found.capacities.values())):
        raise InputError(
            f"{folder} holds too little for a trace: it needs a round trip, and a capacity each way"
        )
    rows = list(rows_of(found))
    typical = _typical(found, rows)
    name = folder.resolve().name
    profile = Profile(link_label=f"as recorded at {name}", link=typical, sources=[_source(found, name)])
    replayed = typical.model_dump(include=typical.model_fields_set) | {"trace": {"down": TRACE, "up": TRACE}}
    steady = {"link_label": f"typical of {name}", "intermittent": bool(found.outages)}
    write = RunFolder(folder).write
    write(TRACE, "".join(["time_s,down_kbps,up_kbps,rtt_ms\n", *map(str, rows)]))
    for file, changes in ((PROFILE, {"link": Shape.model_validate(replayed)}), (TYPICAL, steady)):
        write(file, profile.model_copy(update=changes).model_dump_json(indent=2) + "\n")
    return "\n".join(_summary(found, rows, typical, folder))


def _percentiles(rows: list[Row], name: str, *percents: int) -> list[float]:
    """Over the time outside outages."""
    values = np.array(
        sorted((getattr(row, name), row.end - row.start) for row in rows if row.rtt is not None)
    )
    elapsed = np.cumsum(values[:, 1])
    return [float(values[np.searchsorted(elapsed, elapsed[-1] * percent / 100), 0]) for percent in percents]


def _typical(found: Survey, rows: list[Row]) -> Shape:
    down, up, rtt = (float(f"{_percentiles(rows, name, 50)[0]:.3g}") for name in (*WAYS, "rtt"))
    return Shape(down=down, up=up, rtt=rtt, loss=round(found.loss, 4))


def _source(found: Survey, name: str) -> Source:
    return Source(
        subject=name,
        source=f"testbed record, for {_clock(found.seconds)}, from {found.dates[0]} to {found.dates[1]}",
        judgement=f"Rates and round trip are medians outside its {len(found.outages)} outages. The queue was"
        " not measured, and both directions are taken to lose alike. `intermittent` plays generated outages,"
        " and only the trace has the site's own.",
    )


def _clock(seconds: float) -> str:
    """As a scenario takes it, such as 3h12m5s."""
    minutes, second = divmod(round(seconds), 60)
    parts = zip((*divmod(minutes, 60), second), "hms", strict=True)
    return "".join(f"{number}{unit}" for number, unit in parts if number) or "0s"


def _summary(found: Survey, rows: list[Row], typical: Shape, folder: Path) -> Iterator[str]:
    pieces = f" in {found.stretches} stretches" * (found.stretches > 1)
    yield f"Recorded {_clock(found.seconds)}{pieces}, and used at most {format_size(found.spent)}.\n"
    yield f"{'':12}{'median':>14}{'worst tenth':>14}{'samples':>10}"
    for name, label, worst, show, samples in (
        ("down", "Down", 10, format_bit_rate, found.capacities["down"]),
        ("up", "Up", 10, format_bit_rate, found.capacities["up"]),
        ("rtt", "Round trip", 90, format_duration, found.round_trips),
    ):
        cells = "".join(f"{show(float(f'{value:.3g}')):>14}" for value in _percentiles(rows, name, 50, worst))
        yield f"{label:12}{cells}{len(samples.times):>10,}"
    yield f"{'Loss':12}{format_share(typical.loss):>14}{'':14}{found.pings:>10,}\n"
    silent = sum(end - start for start, end in found.outages)
    share = f", for {format_share(silent / found.seconds)} of the time" * bool(silent)
    yield f"Outages over {found.shortest_seen:.0f} s: {len(found.outages) or 'none'}{share}."
    longest = sorted(found.outages, key=lambda outage: outage.start - outage.end)[:_LONGEST_LISTED]
    yield from (f"  {format_duration(round(end - start, 1))}, at {_clock(start)}" for start, end in longest)
    if found.endpoint_down:
        yield f"Not counted: {_clock(found.endpoint_down)} of silence, in which the endpoint started again."
    for way, samples in found.capacities.items():
        if (apart := found.seconds / len(samples.times)) > _SPARSE or len(samples.times) < _FEW_SAMPLES:
            yield f"Capacity {way} was sampled every {_clock(apart)}, so the trace lacks any swings between."
        if getattr(typical, way) > FASTEST / 2:
            yield f"Capacity {way} is near the most that can be measured, and may be higher."
    yield f"\nTo replay it, write in a scenario:\n  profile: {(folder / PROFILE).as_posix()}"
    if longest and longest[0].start > 2 * _LEAD_IN:
        trace, start = (folder / TRACE).as_posix(), _clock(longest[0].start - _LEAD_IN)
        yield "and, to begin just before its longest outage:"
        yield f"  links: {{uplink: {{trace: {{down: {trace}, up: {trace}, start: {start}}}}}}}"
