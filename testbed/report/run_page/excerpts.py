"""What a service logged while a request was in it."""

from bisect import bisect_right
from collections.abc import Iterator
from heapq import heappush, heappushpop
from typing import NamedTuple

from testbed.history.folder import RunFolder
from testbed.scoring.recording import Recording
from testbed.scoring.spans import Span, merged

_MARGIN = 1.0
_LINES_AT_EACH_END = 6


class LogLine(NamedTuple):
    at: float | None  # None: lines were left out here.
    text: str


class Excerpt:
    """The lines of a log that lie nearest to each end of a stretch of time."""

    def __init__(self, moments: Span) -> None:
        self.span = moments[0] - _MARGIN, moments[1] + _MARGIN
        self._nearest: list[tuple[float, list[tuple[float, int, LogLine]]]] = [(at, []) for at in moments]

    def add(self, number: int, at: float, text: str) -> None:
        for moment, kept in self._nearest:
            keep = heappush if len(kept) < _LINES_AT_EACH_END else heappushpop
            keep(kept, (-abs(at - moment), number, LogLine(at, text)))

    def __bool__(self) -> bool:
        return bool(self._nearest[0][1])

    def __iter__(self) -> Iterator[LogLine]:
        lines = {number: line for _, kept in self._nearest for _, number, line in kept}
        previous = min(lines) - 1
        for number in sorted(lines):
            if skipped := number - previous - 1:
                yield LogLine(None, f"({skipped} more)")
            yield lines[number]
            previous = number


def fill(excerpts: list[Excerpt], folder: RunFolder, recording: Recording, service: str) -> None:
    edges = [edge for span in merged([excerpt.span for excerpt in excerpts]) for edge in span]
    for number, (t, text) in enumerate(folder.read_log(recording.condition.name, service) if edges else ()):
        at = t - recording.timeline.zero
        for excerpt in excerpts if bisect_right(edges, at) % 2 else ():
            if excerpt.span[0] <= at <= excerpt.span[1]:
                excerpt.add(number, at, text)
