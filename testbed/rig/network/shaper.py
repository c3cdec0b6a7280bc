"""One direction of a link, as arithmetic: packets and times in, deliveries and drops out.

A packet meets the outage and the loss, waits in a bounded queue, is sent at the link's pace, and then travels
for the delay. The caller supplies every time, so a late caller loses no capacity and tests need no clock.
"""

import math
from collections import Counter, deque
from heapq import heappop, heappush
from random import Random

from testbed.rig.network.pace import FixedRate, Pace
from testbed.rig.network.radio import Radio
from testbed.wire.links import ShaperSettings

MOST_IN_FLIGHT = 200_000
_LEAST_REORDERING = 0.005


class Shaper:
    def __init__(self, seed: str, traces: dict[str, Pace] | None = None) -> None:
        self.settings = ShaperSettings()
        self.radio: Radio | None = None
        self.offered_packets = self.offered_bytes = self.delivered_packets = self.delivered_bytes = 0
        self.dropped: Counter[str] = Counter()
        self.altered: Counter[str] = Counter()
        self.late_max = self.late_total = 0.0
        self.traces = traces or {}
        self._pace: Pace = FixedRate(None)
        self._queue: deque[bytes] = deque()
        self._sending_since = self._sent_at = 0.0  # Of the packet at the head of the queue.
        self._unsent = 0.0
        self._flight: list[tuple[float, int, bytes]] = []
        self._launched = 0
        self._last_arrival = 0.0
        self._in_burst = False
        # One stream each, so that turning jitter on does not change which packets are lost.
        self._loss, self._jitter, self._reorder, self._corrupt, self._duplicate = (
            Random(f"{seed}/{use}") for use in ("loss", "jitter", "reorder", "corrupt", "duplicate")
        )

    @property
    def packets_inside(self) -> int:
        return len(self._queue) + len(self._flight)

    def capacity(self, now: float) -> float | None:
        return 0 if self.settings.outage or self.settings.loss == 1 else self._pace.capacity(now)

    def change(self, settings: ShaperSettings, now: float) -> None:
        """Applies new settings in place. Only an outage that drops loses what is queued."""
        self._advance(now)
        before, self.settings = self.settings, settings
        if settings.outage in ("drop", "reject"):
            self.dropped["outage"] += len(self._queue)
            self._queue.clear()
        if (before.rate, before.trace, before.outage) == (settings.rate, settings.trace, settings.outage):
            return
        self._pace = self.traces[settings.trace] if settings.trace else FixedRate(settings.rate)
        if self._queue:
            if self.radio is not None and before.outage and not settings.outage:
                self.radio.carry(len(self._queue[0]), now)  # It may have gone to sleep while they were held.
            if self._sending_since < now < self._sent_at < math.inf:
                self._unsent *= (self._sent_at - now) / (self._sent_at - self._sending_since)
            self._begin_sending(now, self._unsent)

    def offer(self, packet: bytes, now: float) -> None:
        settings = self.settings
        self.offered_packets += 1
        self.offered_bytes += len(packet)
        if settings.outage is not None and settings.outage != "hold":
            self.dropped["outage"] += 1
            return
        if self.radio is not None:
            self.radio.carry(len(packet), now)
        if settings.loss and self._is_lost(settings):
            self.dropped["loss"] += 1
            return
        if settings.corrupt and self._corrupt.random() < settings.corrupt:
            packet = self._with_a_bit_flipped(packet)
        self._enqueue(packet, now)
        if settings.duplicate and self._duplicate.random() < settings.duplicate:
            self.altered["duplicated"] += 1
            self._enqueue(packet, now)

    def refuse(self, packet: bytes, reason: str) -> None:
        """Counts a packet that was offered, and that something ahead of the shaper dropped."""
        self.offered_packets += 1
        self.offered_bytes += len(packet)
        self.dropped[reason] += 1

    def next_event(self) -> float:
        """When `deliver` next has work to do."""
        return min(
            self._sent_at if self._queue else math.inf, self._flight[0][0] if self._flight else math.inf
        )

    def deliver(self, now: float) -> list[bytes]:
        self._advance(now)
        flight, packets = self._flight, []
        if flight and now - flight[0][0] > self.late_max:
            self.late_max = now - flight[0][0]
        while flight and flight[0][0] <= now:
            due, _, packet = heappop(flight)
            self.late_total += now - due
            self.delivered_bytes += len(packet)
            packets.append(packet)
        self.delivered_packets += len(packets)
        return packets

    def _is_lost(self, settings: ShaperSettings) -> bool:
        if settings.burst <= 1 or settings.loss == 1:
            return self._loss.random() < settings.loss
        enter, leave = burst_transitions(settings.loss, settings.burst)
        self._in_burst = self._loss.random() < (1 - leave if self._in_burst else enter)
        return self._in_burst

    def _with_a_bit_flipped(self, packet: bytes) -> bytes:
        self.altered["corrupted"] += 1
        damaged = bytearray(packet)
        damaged[int(self._corrupt.random() * len(packet))] ^= 1 << int(self._corrupt.random() * 8)
        return bytes(damaged)

    def _enqueue(self, packet: bytes, now: float) -> None:
        queue = self._queue
        if queue and self._sent_at <= now:
            self._advance(now)
        if len(self._flight) >= MOST_IN_FLIGHT:
            self.dropped["overrun"] += 1
        elif len(queue) >= self.settings.queue:
            self.dropped["queue"] += 1
        else:
            queue.append(packet)
            if len(queue) == 1:
                self._begin_sending(now, len(packet))

    def _begin_sending(self, now: float, size: float) -> None:
        if self.radio is not None:
            now = max(now, self.radio.awake_at)
        self._sending_since, self._unsent = now, size
        self._sent_at = math.inf if self.settings.outage else self._pace.finish(now, size)

    def _advance(self, now: float) -> None:
        queue, settings = self._queue, self.settings
        while queue and (sent_at := self._sent_at) <= now:
            delay = settings.delay
            if settings.delay_trace:
                delay = self.traces[settings.delay_trace].delay(sent_at, delay)
            if settings.jitter:
                delay = max(0, delay + self._jitter.uniform(-settings.jitter, settings.jitter))
            arrival = max(sent_at + delay, self._last_arrival)
            self._last_arrival = arrival
            if settings.reorder and self._reorder.random() < settings.reorder:
                # Held back, never hurried: nothing outruns the link's delay.
                self.altered["reordered"] += 1
                sending = len(queue[0]) * 8 / (self._pace.capacity(sent_at) or math.inf)
                arrival += max(delay / 2, 2 * sending, _LEAST_REORDERING)
            self._launched += 1
            heappush(self._flight, (arrival, self._launched, queue.popleft()))
            if self.radio is not None:
                self.radio.stay_awake(sent_at)
            if queue:
                self._begin_sending(sent_at, len(queue[0]))


def burst_transitions(loss: float, burst: float) -> tuple[float, float]:
    """A Gilbert-Elliott chain's chances of entering and leaving its bad state, in which all is lost."""
    leave = min(1 / burst, (1 - loss) / loss)
    return leave * loss / (1 - loss), leave
