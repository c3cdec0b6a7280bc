"""What requests cost on the uplink."""

import numpy as np

from testbed.scoring.measure import NO_REQUESTS, Measure
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.recording.tables import Table
from testbed.spec.topology import UPLINK


def bytes_per_request(stretch: Stretch) -> Measure:
    recording, window, requests = stretch.recording, stretch.window, len(stretch.requests)
    links = recording.condition.links
    uplinks = [name for name in recording.traffic if name in links and links[name].group == UPLINK]
    if not requests:
        return NO_REQUESTS
    if not uplinks:
        return Measure(reason="the uplink's traffic was not sampled")
    total = sum(
        _offered(recording.traffic[name], end)
        - _offered_before(recording.traffic[name], start, recording.condition.warmup)
        for name in uplinks
        for start, end in window.spans_on(name)
    )
    return Measure(total / requests)


def _offered(traffic: Table, at: float) -> float:
    return float(np.interp(at, traffic["t"], traffic["bytes"], left=0))


def _offered_before(traffic: Table, at: float, warmup: float) -> float:
    if at > 0 or warmup:
        return _offered(traffic, max(at, 0))
    # With no warm-up, what lies between the last sample and the next was sent after time zero.
    earlier = traffic["bytes"][traffic["t"] <= 0]
    return float(earlier[-1]) if len(earlier) else 0.0
