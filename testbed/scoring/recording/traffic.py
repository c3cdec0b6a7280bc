"""What each link carried, and how well it kept time."""

import math

from testbed.history.traffic import DirectionCounters, TrafficEvent
from testbed.scoring.recording.tables import SampleTables, Table

_RADIO_STATES = ("waking", "active", "low", "idle")
_TRAFFIC = ("t", "bytes", "offered", "delivered", "late_max", "late_total", "overrun", "sent", "received")
# Why a network drops some packets by rule, and not by chance.
BLOCKS = ("mtu", "nat", "data_cap", "portal")
_CARRIER = ("forgotten_connections", "oversize_packets", "packets_over_cap")
_EACH_WAY = [f"{way}_{name}" for way in ("up", "down") for name in ("bits", "capacity", "packets", "dropped")]


def _one_way(way: DirectionCounters) -> tuple[float, ...]:
    """Bits delivered, and packets offered. An unlimited capacity is NaN."""
    capacity = math.nan if way["capacity"] is None else way["capacity"]
    return way["delivered_bytes"] * 8, capacity, way["offered_packets"], sum(way["dropped"].values())


class TrafficReader:
    def __init__(self) -> None:
        self._tables = SampleTables([*_TRAFFIC, *_RADIO_STATES, *_EACH_WAY, *BLOCKS, *_CARRIER])

    def add(self, event: TrafficEvent) -> None:
        up, down = event["up"], event["down"]
        sample = [
            event["t"],
            up["offered_bytes"] + down["offered_bytes"],
            up["offered_packets"] + down["offered_packets"],
            up["delivered_packets"] + down["delivered_packets"],
            event["late_max"],
            event["late_total"],
            event["overrun"],
            up["delivered_bytes"],
            down["delivered_bytes"],
            *(event.get("radio", {}).get(state, 0) for state in _RADIO_STATES),
            *_one_way(up),
            *_one_way(down),
            *(up["dropped"].get(why, 0) + down["dropped"].get(why, 0) for why in BLOCKS),
            *(event.get("carrier", {}).get(count, 0) for count in _CARRIER),
        ]
        self._tables.add(event["link"], sample)

    def finish(self, zero: float) -> dict[str, Table]:
        return self._tables.finish(zero)
