"""A lane's settings as three netem queues in a row.

One queue would count the packets that are travelling against its limit, and could not say why it dropped one.
"""

from typing import NamedTuple

from testbed.rig.network.lane import LaneSettings, burst_transitions
from testbed.rig.network.tc_netem import CERTAIN, FASTEST, Netem


class Stages(NamedTuple):
    entry: Netem
    bottleneck: Netem
    path: Netem


def _chance(share: float) -> int:
    return round(share * CERTAIN)


def stages_of(lane: LaneSettings) -> Stages:
    cut = CERTAIN if lane.outage else 0
    if lane.outage or lane.loss == 1:
        entry = Netem(loss=CERTAIN)
    elif lane.loss and lane.burst > 1:
        enter, leave = burst_transitions(lane.loss, lane.burst)
        entry = Netem(bursts=(_chance(enter), _chance(leave)), duplicate=_chance(lane.duplicate))
    else:
        entry = Netem(loss=_chance(lane.loss), duplicate=_chance(lane.duplicate))
    rate = FASTEST if lane.rate is None else min(round(lane.rate / 8), FASTEST)
    # An outage closes the path as well, so that what was queued is lost.
    path = Netem(
        delay=round(lane.delay * 1e9),
        jitter=round(lane.jitter * 1e9),
        corrupt=_chance(lane.corrupt),
        loss=cut,
    )
    return Stages(entry, Netem(rate=rate, limit=lane.queue), path)


def drop_reasons(lane: LaneSettings) -> tuple[str, str, str]:
    """What a drop means at each stage."""
    return ("outage", "queue", "outage") if lane.outage else ("loss", "queue", "overrun")
