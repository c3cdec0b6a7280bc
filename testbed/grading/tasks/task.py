"""What a task score provides."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Task:
    score: Callable[[str, str], float]  # An answer and one acceptable answer, to a score.
    correct: str  # The default for a load's `correct`.
    settled_by_prefix: bool = False  # Full marks for the start of an answer hold whatever follows.
    is_error_rate: bool = False  # 0 is best, and it may pass 1. Any other score runs from 0 to 1, the best.
    library: str | None = None  # The extra that it needs.
    score_given_question: Callable[[str, str, str], float] | None = None  # Used where the row has one.
