"""What the history says of a link."""

from typing import Literal, NotRequired, TypedDict


class DirectionCounters(TypedDict):
    capacity: float | None  # Bits a second at this moment: 0 in an outage, None if unlimited.
    offered_packets: int
    offered_bytes: int  # With IP headers and retransmissions.
    delivered_packets: int
    delivered_bytes: int
    # Packets, by reason: `loss`, `queue`, `outage`, `overrun`, `mtu`, `nat`, `data_cap`, `portal`.
    dropped: dict[str, int]
    altered: NotRequired[dict[str, int]]  # Packets `corrupted`, `duplicated`, `reordered`; not under tc.


class LinkCounters(TypedDict):
    up: DirectionCounters
    down: DirectionCounters
    late_max: float  # The longest that the engine held a packet past its time, since the last sample.
    late_total: float  # The sum of such delays over all delivered packets.
    overrun: int  # Packets that the kernel dropped because the engine did not read them in time.
    radio: NotRequired[dict[str, float]]  # Seconds `waking`, `active`, `low` and `idle`.
    # `forgotten_connections`, `oversize_packets`, `metered_bytes` and `packets_over_cap`; a portal's `calls`
    # and `refused_connections`.
    carrier: NotRequired[dict[str, int]]


class TrafficEvent(LinkCounters):
    """A link, about twice a second, at each fault's start and end, and once more at the end."""

    type: Literal["traffic"]
    t: float
    link: str
