"""Packets that are sent back to back, and the capacity that their spacing on arrival shows."""

from dataclasses import dataclass, field
from typing import NamedTuple

from testbed.field.journal import Capacity, Way
from testbed.field.packets import LARGEST, LONGEST_TRAIN, SMALL_REPLY, SMALL_REQUEST, Reply, seconds_between

FASTEST = 100e6  # Beyond this, it is the hosts that space the packets.
SHORTEST_OUTAGE = 2.0
_SECONDS = 0.5  # Long enough to average over a cellular scheduler's bursts, and short enough not to annoy.
_LEAST_PACKETS, _SMALLEST = 8, 300
_FIRST_BYTES = 7200


class Arrival(NamedTuple):
    clock: int  # At the train's far end, in microseconds.
    heard: float  # Here.


@dataclass
class Train:
    way: Way
    packets: int
    size: int
    headers: int  # IP's and UDP's.
    first: int = 0  # The number of its first request.
    sent: float = 0
    arrivals: dict[int, Arrival] = field(default_factory=dict)  # By place.

    @property
    def requests(self) -> int:
        return self.packets if self.way == "up" else 1

    @property
    def cost(self) -> int:
        small = SMALL_REPLY if self.way == "up" else SMALL_REQUEST
        return self.packets * (self.size + self.headers) + self.requests * (small + self.headers)

    def add(self, reply: Reply, heard: float) -> None:
        if self.way == "up":
            self.arrivals.setdefault(reply.number - self.first, Arrival(reply.clock, heard))
        else:
            self.arrivals.setdefault(reply.place, Arrival(round(heard * 1e6), heard))

    def capacities(self, rtt: float = 0) -> list[Capacity]:
        """One; or several, if it met a fade. Only neighbours count, so that loss takes nothing from it."""
        parts: list[list[tuple[float, float]]] = []
        for place, (clock, heard) in sorted(self.arrivals.items()):
            if (earlier := self.arrivals.get(place - 1)) is None:
                continue
            if abs(gap := seconds_between(earlier.clock, clock)) >= SHORTEST_OUTAGE:
                parts.append([])
                continue
            if not parts or sum(gap for gap, _ in parts[-1]) > 2 * _SECONDS:
                parts.append([])
            parts[-1].append((gap, heard))
        found = []
        way_home = rtt if self.way == "up" else rtt / 2
        for part in parts:
            bits, seconds = len(part) * (self.size + self.headers) * 8, sum(gap for gap, _ in part)
            # A stall is often followed by a burst, which by itself would read as a very fast link.
            is_whole = len(parts) == 1 and len(part) >= _LEAST_PACKETS // 2
            if seconds >= (0 if is_whole else _SECONDS / 2):
                at = part[-1][1] - way_home - seconds / 2
                found.append(Capacity(round(at, 3), self.way, bits, round(max(seconds, bits / FASTEST), 6)))
        return found

    @property
    def seconds(self) -> float:
        """About how long it held the link."""
        times = [arrival.heard for arrival in self.arrivals.values()]
        return (max(times) - min(times)) * len(times) / (len(times) - 1) if len(times) > 1 else _SECONDS


def next_train(way: Way, last: Train | None, headers: int, most_bytes: float) -> Train:
    """One that fills the link for a moment, going by the last in that direction."""
    wanted = float(_FIRST_BYTES)
    if last is not None:
        *_, bits, seconds = last.capacities()[-1]
        # It grows by steps, since a burst can flatter a short one. It does not outgrow the link's queue.
        growth = 4 if len(last.arrivals) > 0.8 * last.packets else 1.1
        wanted = min(bits / seconds * _SECONDS / 8, growth * len(last.arrivals) * last.size)
    wanted = min(wanted, most_bytes)
    size = min(max(round(wanted / _LEAST_PACKETS), _SMALLEST), LARGEST)
    return Train(way, min(max(round(wanted / size), _LEAST_PACKETS), LONGEST_TRAIN), size, headers)
