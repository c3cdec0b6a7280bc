"""Gives out a clip's chunks as they are spoken."""

from collections.abc import Iterator
from time import monotonic

import gevent

from testbed.workload.messages import Message, Speech
from testbed.workload.speech.transcript import Transcript


class Speaker:
    """Begins with the request. What is said while connecting is kept, and sent as soon as it can be."""

    def __init__(self, speech: Speech, transcript: Transcript, began: float) -> None:
        self._speech, self._transcript, self._began = speech, transcript, began
        self._spoken_at: float | None = None

    def messages(self) -> Iterator[Message]:
        for at, chunk in self._speech.chunks():
            gevent.sleep(max(0, self._began + at - monotonic()))
            yield chunk
        self._spoken_at = monotonic()
        while (left := self._last_change() + self._speech.wait - monotonic()) > 0:
            gevent.sleep(left)
        self._transcript.is_spoken = True
        if self._speech.end is not None:
            yield self._speech.end

    def _last_change(self) -> float:
        return max(self._spoken_at or 0, self._transcript.pace().last)

    @property
    def whole_at(self) -> float | None:
        """Our own `wait` is no part of the server's time."""
        return self._last_change() if self._speech.wait else None
