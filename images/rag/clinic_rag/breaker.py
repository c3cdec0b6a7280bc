"""A circuit breaker whose probes go by the clock, so that one hung probe does not hold up the next."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Breaker:
    """Opens after `threshold` failures in a row, and closes on any success."""

    def __init__(
        self, threshold: int = 2, probe_interval: float = 1.0, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._threshold = threshold
        self._probe_interval = probe_interval
        self._clock = clock
        self._lock = threading.Lock()
        self._failures = 0
        self._next_probe = -math.inf
        self._newest_success = -math.inf

    @property
    def is_open(self) -> bool:
        return self._failures >= self._threshold

    def claim_probe(self) -> bool:
        """True for at most one caller in each interval."""
        with self._lock:
            now = self._clock()
            if now < self._next_probe:
                return False
            self._next_probe = now + self._probe_interval
            return True

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Count the enclosed call as a failure if it raises, else as a success."""
        started = self._clock()
        try:
            yield
        except Exception:
            with self._lock:
                # Calls from an outage are still timing out after it ends, and must not reopen the breaker.
                if started >= self._newest_success:
                    self._failures += 1
            raise
        with self._lock:
            self._failures = 0
            self._newest_success = max(self._newest_success, started)
