"""Reasons for the bytes on the uplink: which way they went, and whose calls they were."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from testbed.scoring.metrics import traffic
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.reasons.phrases import unknown
from testbed.scoring.result import Reason
from testbed.scoring.spans import Span, during
from testbed.spec.quantities import format_size
from testbed.spec.topology import DEVICE, UPLINK

_A_CAUSE = 0.25  # Of the bytes. Below that, even the heaviest talk does not account for them.


class _Talk(NamedTuple):
    caller: str
    called: str
    size: float
    calls: int


def _heaviest(stretch: Stretch, within: Span) -> _Talk | None:
    """Of the pairs of services that call across the uplink."""
    condition, carried, made = stretch.recording.condition, Counter[tuple[str, str]](), Counter[object]()
    for edge in stretch.recording.calls.seen:
        sites = [condition.services[name].site for name in (edge.caller, edge.service)]
        if sum(condition.sites[site].group == DEVICE for site in sites) == 1:
            starts = edge.calls["start"]
            calls = edge.calls[during(starts, stretch.window.spans_at(sites[0])) & during(starts, [within])]
            pair = (
                condition.copies.get(edge.caller, edge.caller),
                condition.copies.get(edge.service, edge.service),
            )
            carried[pair] += np.nansum(calls["sent"] + calls["received"])
            made[pair] += len(calls)
    return next((_Talk(*pair, size, made[pair]) for pair, size in (+carried).most_common(1)), None)


def bytes_per_request(stretch: Stretch) -> Iterator[Reason]:
    recording, condition, count = stretch.recording, stretch.recording.condition, len(stretch.requests)
    ways: Counter[str] = Counter()
    for link, samples in recording.traffic.items():
        if link in condition.links and condition.links[link].group == UPLINK:
            spans = [(max(0, a), min(b, samples["t"][-1])) for a, b in stretch.window.spans_on(link)]
            for way in ("up", "down"):
                ways[way] += np.diff(np.interp(spans, samples["t"], samples[f"{way}_bits"])).sum() / 8
    if not ways.total():
        return
    up, down = (format_size(ways[way] / count) for way in ("up", "down"))
    text = f"{UPLINK} delivered {up} up and {down} down for each request"
    if talk := _heaviest(stretch, (0, math.inf)):
        text += (
            f"; {format_size(talk.size / count)} of it was what {talk.caller} and {talk.called} said to each"
            f" other, in {talk.calls / count:.2g} calls a request"
        )
    yield Reason(kind="traffic", text=text, link=UPLINK, service=talk.caller if talk else None, since=0)


def _accounted(stretch: Stretch, size: float, within: Span, when: str) -> Reason:
    talk = _heaviest(stretch, within)
    if talk is None or talk.size < _A_CAUSE * size:
        return unknown(f"no two services' calls account for much of the {format_size(size)}{when}")
    calls = "1 call" if talk.calls == 1 else f"{talk.calls} calls"
    text = f"{talk.caller} and {talk.called} said {format_size(talk.size)} to each other{when}, in {calls}"
    return Reason(kind="traffic", text=text, link=UPLINK, service=talk.caller, since=0)


def startup_bytes(stretch: Stretch) -> Iterator[Reason]:
    if size := traffic.startup_bytes(stretch).value:
        yield _accounted(stretch, size, (-math.inf, 0), " before the load")


def total_bytes(stretch: Stretch) -> Iterator[Reason]:
    size, early = traffic.total_bytes(stretch).value or 0, traffic.startup_bytes(stretch).value or 0
    if early > size / 2:
        yield from startup_bytes(stretch)
    elif size:
        yield _accounted(stretch, size, (-math.inf, math.inf), "")
