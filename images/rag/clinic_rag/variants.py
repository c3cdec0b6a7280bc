"""The two ways of answering. They differ only in what they do when the reader is out of reach."""

import logging
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from clinic_rag.breaker import Breaker
from clinic_rag.client import ReaderClient, ReaderError
from clinic_rag.retrieval import Hit, Read

# On 3G a call takes three 300 ms round trips, with the lookup's, and some reading. This leaves room to resend
# one lost SYN (1 s), and leaves half of a 5 s client deadline for the fallback on a slow CPU.
READER_TIMEOUT = 2.5
# A question that has waited this long for a core is refused, so that the queue cannot outgrow the deadline.
LONGEST_QUEUE = 1.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Answer:
    answer: str
    degraded: bool


class BusyError(Exception):
    """The device cannot keep up with the questions."""


def one_a_core(read: Read, patience: float = LONGEST_QUEUE) -> Read:
    """More at once would only make each slower, and take more memory."""
    cores = threading.Semaphore(os.cpu_count() or 1)

    def in_turn(question: str, hits: Sequence[Hit]) -> str:
        if not cores.acquire(timeout=patience):
            raise BusyError("the device is busy; ask again in a moment")
        try:
            return read(question, hits)
        finally:
            cores.release()

    return in_turn


@dataclass(frozen=True)
class Naive:
    """No timeout and no fallback: it works in the office."""

    reader: ReaderClient

    def answer(self, question: str, hits: Sequence[Hit]) -> Answer:
        return Answer(self.reader.read(question, hits), degraded=False)


@dataclass(frozen=True)
class Resilient:
    reader: ReaderClient
    fallback: Read
    breaker: Breaker
    timeout: float = READER_TIMEOUT

    def answer(self, question: str, hits: Sequence[Hit]) -> Answer:
        if not self.breaker.is_open:
            try:
                return Answer(self._read(question, hits), degraded=False)
            except ReaderError as error:
                log.warning("falling back: %s", error)
        elif self.breaker.claim_probe():
            threading.Thread(target=self._probe, args=(question, hits), daemon=True).start()
        return Answer(self.fallback(question, hits), degraded=True)

    def _read(self, question: str, hits: Sequence[Hit]) -> str:
        with self.breaker.attempt():
            return self.reader.read_within(self.timeout, question, hits)

    def _probe(self, question: str, hits: Sequence[Hit]) -> None:
        """A real question, since /health can pass while reading fails. No user waits for it."""
        with suppress(ReaderError):
            self._read(question, hits)
            log.info("the reader is back")
