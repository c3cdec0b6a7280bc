"""A cellular radio's states. Both directions share one radio, which sleeps when idle and is slow to wake."""

import math

from testbed.wire.links import RadioSettings


class Radio:
    def __init__(self, settings: RadioSettings, now: float) -> None:
        self.settings = settings
        self.awake_at = -math.inf
        self._active_until = self._low_until = -math.inf
        self._counted_to = now
        self._seconds = {"waking": 0.0, "active": 0.0, "low": 0.0, "idle": 0.0}

    def carry(self, size: int, now: float) -> None:
        """Starts waking, if a packet of this size needs that."""
        self.seconds(now)
        settings = self.settings
        if now >= self._low_until:
            self.awake_at = now + settings.wake
        elif now >= self._active_until:
            if size <= settings.low_bytes:
                self._low_until = now + settings.low_tail
                return
            self.awake_at = now + settings.low_wake
        self._extend(max(now, self.awake_at))

    def stay_awake(self, now: float) -> None:
        """A packet has just been sent, so a queue that drains slowly keeps the radio active."""
        if now < self._active_until:
            self._extend(now)

    def _extend(self, now: float) -> None:
        self._active_until = max(self._active_until, now + self.settings.tail)
        self._low_until = self._active_until + self.settings.low_tail

    def seconds(self, now: float) -> dict[str, float]:
        """The time spent in each state so far."""
        ends = (self.awake_at, self._active_until, self._low_until, math.inf)
        for state, end in zip(self._seconds, ends, strict=True):
            if (until := min(now, end)) > self._counted_to:
                self._seconds[state] += until - self._counted_to
                self._counted_to = until
        return dict(self._seconds)
