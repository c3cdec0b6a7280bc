"""Asks the primary, or else the standby. A provider that keeps failing is ejected until probes pass."""

import math
import threading
import time
from contextlib import suppress

from facts import FACTS
from wire import (
    CallError,
    CutError,
    Message,
    Reply,
    StatusError,
    UnreachableError,
    background,
    call,
    log,
    planted,
    serve,
)

CUT_REPLY_KEEPS_ITS_SLOT = planted("gateway-1")
DAMPING_IN_WRONG_UNIT = planted("gateway-2")
THROTTLING_TAKEN_FOR_SPENT_QUOTA = planted("gateway-3")
CHECKER_NEEDS_A_HEALTHY_PROVIDER = planted("gateway-4")

SLOTS, FAILURES_TO_EJECT, PROBES_TO_ADMIT = 8, 3, 2
FLAP_SECONDS, DAMPING_MS = 2.0, 400


class Provider:
    def __init__(self, host: str) -> None:
        self.host = host
        self.healthy = True
        self._slots = threading.Semaphore(SLOTS)
        self._lock = threading.Lock()
        self._failures = 0
        self._admitted_at = self._probe_after = -math.inf

    def ask(self, question: str) -> str | None:
        if not self.healthy or not self._slots.acquire(blocking=False):
            return None
        began = time.monotonic()
        try:
            answer = self._call_in_slot(question)
        except CallError as error:
            self._failed(error, began)
            return None
        self._failures = 0
        return answer

    def probe(self) -> None:
        if self.healthy or time.monotonic() < self._probe_after:
            return
        with suppress(CallError):
            for _ in range(PROBES_TO_ADMIT):
                if not self._slots.acquire(blocking=False):
                    return
                self._call_in_slot(next(iter(FACTS)))
            with self._lock:
                self.healthy, self._failures, self._admitted_at = True, 0, time.monotonic()
            log(f"{self.host} is back")

    def _call_in_slot(self, question: str) -> str:
        leaked = False
        try:
            return call(self.host, "/answer", {"question": question})["answer"]
        except CutError:
            leaked = CUT_REPLY_KEEPS_ITS_SLOT
            raise
        finally:
            if not leaked:
                self._slots.release()

    def _failed(self, error: CallError, began: float) -> None:
        with self._lock:
            if not self.healthy or began < self._admitted_at:
                return
            self._failures += 1
            if self._failures >= FAILURES_TO_EJECT:
                self.healthy, self._probe_after = False, time.monotonic() + self._rest(error)
                log(f"{self.host} is ejected")

    def _rest(self, error: CallError) -> float:
        if isinstance(error, StatusError) and error.status == 429:
            return 3600 if THROTTLING_TAKEN_FOR_SPENT_QUOTA else 0.5
        if isinstance(error, UnreachableError) and time.monotonic() - self._admitted_at < FLAP_SECONDS:
            return DAMPING_MS if DAMPING_IN_WRONG_UNIT else DAMPING_MS / 1000
        return 0


PROVIDERS = PRIMARY, STANDBY = Provider("primary"), Provider("standby")


def check_health() -> None:
    leader: Provider | None = PRIMARY
    while True:
        time.sleep(0.2)
        healthy = (provider for provider in PROVIDERS if provider.healthy)
        first = next(healthy) if CHECKER_NEEDS_A_HEALTHY_PROVIDER else next(healthy, None)
        if first is not leader:
            leader = first
            log(f"traffic goes to {leader.host if leader else 'nobody'}")
        for provider in PROVIDERS:
            provider.probe()


def ask(message: Message) -> Reply:
    for provider in PROVIDERS:
        if answer := provider.ask(message["question"]):
            return 200, {"answer": answer, "degraded": provider is STANDBY}
    return 503, {"error": "no provider answers"}


background(check_health)
serve({"/ask": ask}, echo=False)
