"""A shaper's settings as three netem queues in a row.

One queue would count the packets that are travelling against its limit, and could not say why it dropped one.
"""

from typing import NamedTuple

from testbed.rig.network.shaper import burst_transitions
from testbed.rig.network.tc_netem import CERTAIN, FASTEST, Netem
from testbed.wire.links import ShaperSettings


class Stages(NamedTuple):
    entry: Netem
    bottleneck: Netem
    path: Netem


def _chance(share: float) -> int:
    return round(share * CERTAIN)


def stages_of(shaper: ShaperSettings) -> Stages:
    cut = CERTAIN if shaper.outage else 0
    if shaper.outage or shaper.loss == 1:
        entry = Netem(loss=CERTAIN)
    elif shaper.loss and shaper.burst > 1:
        enter, leave = burst_transitions(shaper.loss, shaper.burst)
        entry = Netem(bursts=(_chance(enter), _chance(leave)), duplicate=_chance(shaper.duplicate))
    else:
        entry = Netem(loss=_chance(shaper.loss), duplicate=_chance(shaper.duplicate))
    rate = FASTEST if shaper.rate is None else min(round(shaper.rate / 8), FASTEST)
    # An outage closes the path as well, so that what was queued is lost.
    path = Netem(
        delay=round(shaper.delay * 1e9),
        jitter=round(shaper.jitter * 1e9),
        corrupt=_chance(shaper.corrupt),
        loss=cut,
    )
    return Stages(entry, Netem(rate=rate, limit=shaper.queue), path)


def drop_reasons(shaper: ShaperSettings) -> tuple[str, str, str]:
    """What a drop means at each stage."""
    return ("outage", "queue", "outage") if shaper.outage else ("loss", "queue", "overrun")
