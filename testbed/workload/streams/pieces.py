"""The pieces of an answer, and when each came."""

from dataclasses import dataclass

from testbed.grading import reasoning

LONGEST_TEXT = 256 * 2**10
_TOGETHER = 0.001  # Pieces that come within this of one another arrived together.


@dataclass(slots=True)
class Pace:
    first: float | None = None
    last: float = 0.0
    stall: float = 0.0  # The longest wait between two pieces.
    pieces: int = 0
    arrivals: int = 0
    first_pieces: int = 0  # Those of the first arrival.
    tokens: int = 0
    skipped_reasoning: bool = False
    _arrived: float = 0.0

    def add(self, at: float) -> None:
        if self.first is None:
            self.first = self.last = at
        if not self.arrivals or at - self._arrived > _TOGETHER:
            self.arrivals, self._arrived = self.arrivals + 1, at
        self.stall, self.last = max(self.stall, at - self.last), at
        self.pieces += 1
        self.first_pieces += self.arrivals == 1


class Pieces:
    """They are timed afterwards, since a late `</think>` can show that all before it was reasoning."""

    def __init__(self, cumulative: bool | None) -> None:
        """With `cumulative`, each piece repeats those before it. None: see whether it does."""
        self._cumulative = cumulative
        self._pieces: list[str] = []
        self._times: list[float] = []
        self._length = 0
        self._latest = ""
        self._overflow: Pace | None = None  # Once no more text is kept.

    @property
    def truncated(self) -> bool:
        return self._overflow is not None

    def add(self, piece: str, at: float) -> None:
        previous, self._latest = self._latest, piece
        if self._cumulative is None and self._pieces:
            self._see_if_cumulative(previous, piece)
        if self._cumulative and not (piece := piece[self._length :]):
            return
        self._length += len(piece)
        if self._overflow is not None:
            self._overflow.add(at)
            return
        self._pieces.append(piece)
        self._times.append(at)
        if self._length > LONGEST_TEXT:
            self._overflow = self.pace()

    def repeats_all(self, piece: str, is_last: bool) -> bool:
        """Many apps say the whole answer again at the end."""
        is_likely = is_last or (len(self._pieces) > 2 and len(piece) > self._length / 2)
        return is_likely and not self._cumulative and piece.split() == "".join(self._pieces).split()

    def _see_if_cumulative(self, previous: str, piece: str) -> None:
        if not piece.startswith(previous):
            self._cumulative = False
            return
        added = piece[len(previous) :]
        # One token may begin like the last by chance, as `10` after `1`.
        if added and previous.strip() and (len(previous) > 2 or added.startswith(" ")):
            ends = [len(earlier) for earlier in self._pieces]
            self._pieces = [previous[start:end] for start, end in zip([0, *ends], ends, strict=False)]
            self._cumulative, self._length = True, len(previous)

    def text(self) -> str:
        text = (self._latest if self._cumulative else "".join(self._pieces))[:LONGEST_TEXT]
        # JSON may spell a character as two escapes, and a server may send them in different chunks.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def pace(self) -> Pace:
        """Of the pieces that hold some of the answer. Spaces before it are not part of it."""
        if self._overflow is not None:
            return self._overflow
        text = "".join(self._pieces)
        spans = reasoning.answer_spans(text)
        pace, end = Pace(skipped_reasoning=spans != [(0, len(text))]), 0
        spans.reverse()
        for piece, at in zip(self._pieces, self._times, strict=True):
            start, end = end, end + len(piece)
            said = ""
            while spans and spans[-1][0] < end:
                said += text[max(start, spans[-1][0]) : min(end, spans[-1][1])]
                if spans[-1][1] > end:
                    break
                spans.pop()
            if said.strip() or (said and pace.pieces):
                pace.add(at)
        return pace
