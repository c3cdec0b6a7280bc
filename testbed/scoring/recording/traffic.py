"""What each link carried, and how well it kept time."""

from testbed.history.traffic import TrafficEvent
from testbed.scoring.recording.tables import SampleTables, Table

_RADIO_STATES = ("waking", "active", "low", "idle")
_TRAFFIC = ("t", "bytes", "offered", "delivered", "late_max", "late_total", "overrun", "sent", "received")


class TrafficReader:
    def __init__(self) -> None:
        self._tables = SampleTables([*_TRAFFIC, *_RADIO_STATES])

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
        ]
        self._tables.add(event["link"], sample)

    def finish(self, zero: float) -> dict[str, Table]:
        return self._tables.finish(zero)
