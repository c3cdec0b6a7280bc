"""What the system sent and got on the uplink."""

import numpy as np

from testbed.scoring.measure import NO_REQUESTS, Measure
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.recording.tables import Table
from testbed.spec.topology import UPLINK

_NOT_SAMPLED = Measure(reason="the uplink's traffic was not sampled")


def bytes_per_request(stretch: Stretch) -> Measure:
    if not len(stretch.requests):
        return NO_REQUESTS
    return Measure(_from_zero(stretch) / len(stretch.requests)) if _uplinks(stretch) else _NOT_SAMPLED


def startup_bytes(stretch: Stretch) -> Measure:
    if not stretch.window.is_whole_run:
        return Measure(reason="no fault is active before time zero")
    if not (uplinks := _uplinks(stretch)):
        return _NOT_SAMPLED
    if stretch.recording.timeline.status == "start_failed":
        return Measure(at_least=_in_all(uplinks), reason="the system did not start")
    warmup = stretch.recording.condition.warmup
    return Measure(sum(_offered_before(traffic, 0, warmup) for traffic in uplinks.values()))


def total_bytes(stretch: Stretch) -> Measure:
    if not (uplinks := _uplinks(stretch)):
        return _NOT_SAMPLED
    total = _in_all(uplinks) if stretch.window.is_whole_run else _from_zero(stretch)
    if stretch.recording.timeline.status != "complete":
        return Measure(at_least=total, reason="the condition was not played to its end")
    return Measure(total)


def _uplinks(stretch: Stretch) -> dict[str, Table]:
    links, traffic = stretch.recording.condition.links, stretch.recording.traffic
    return {name: traffic[name] for name in traffic if name in links and links[name].group == UPLINK}


def _in_all(uplinks: dict[str, Table]) -> float:
    return float(sum(traffic["bytes"][-1] for traffic in uplinks.values()))


def _from_zero(stretch: Stretch) -> float:
    return sum(
        _offered(traffic, end) - _offered_before(traffic, start, stretch.recording.condition.warmup)
        for name, traffic in _uplinks(stretch).items()
        for start, end in stretch.window.spans_on(name)
    )


def _offered(traffic: Table, at: float) -> float:
    return float(np.interp(at, traffic["t"], traffic["bytes"], left=0))


def _offered_before(traffic: Table, at: float, warmup: float) -> float:
    if at > 0 or warmup:
        return _offered(traffic, max(at, 0))
    # With no warm-up, what lies between the last sample and the next was sent after time zero.
    earlier = traffic["bytes"][traffic["t"] <= 0]
    return float(earlier[-1]) if len(earlier) else 0.0
