"""The graded requests of a condition."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from testbed.scoring.outcomes import OUTCOMES, Outcome
from testbed.scoring.recording.tables import Table, Times
from testbed.scoring.rule_sightings import RuleSightings

RequestId = tuple[str, str]  # The load's name, and the request's `id`.

# Each column, and its code for `struct` and NumPy alike.
COLUMNS = {
    # As it was sent. `row` is -1 with no dataset; `load` and `site` are places in the condition's lists.
    "at": "d",
    "lag": "d",
    "latency": "d",
    "row": "i",
    "load": "H",
    "site": "H",
    "attempts": "i",
    "trace": "q",  # -1 with none.
    "paused": "d",  # The part of `latency` that was the user's own.
    "in_steps": "?",
    "line": "i",  # Of the history, counting from 0.
    # A Judgement.
    "outcome": "B",
    "score": "d",
    "errors": "i",
    "words": "i",
    "marked": "?",
    "normal": "?",
    "unjudged": "?",
    "injected": "?",  # The reply was a page that a fault made up.
    "by_standby": "?",  # These two are set once the calls are known.
    "standby_in_doubt": "?",
    "reference": "d",  # The reference's mean score on the same row, or NaN.
    "group": "i",  # The number that Subgroups gave it.
    "streamed": "?",
    "ttft": "d",
    "later_tokens": "q",  # Those that came after the first content.
    "streamed_for": "d",
    "stall": "d",
    "at_once": "?",
    "ending": "B",
}


@dataclass(frozen=True)
class Requests:
    table: Table  # In order of `at`, and then of `load`. Warm-up is left out.
    at: Times  # That column again, in one piece, so that searching it copies nothing.
    warm_up: list[tuple[float, float]]  # When each of its requests began and ended.
    answers: dict[RequestId, str]  # Only those that were asked for.
    steps: dict[str, Table]  # By load, a row for each step and turn that was played.
    unchecked_redirects: Counter[str]  # By load, the successes that were redirected and had no `expected`.
    error_causes: Counter[str]
    generator_faults: Counter[str]
    correct: dict[str, str]  # By load, the task scores that counted as right.
    scorer_failures: list[str]
    guessed_answers: list[str]  # The loads that do not say which of a reply's fields is the answer.
    sightings: dict[str, RuleSightings]  # By load.

    def __len__(self) -> int:
        return len(self.table)

    def between(self, start: float, end: float) -> Table:
        """Those scheduled from `start` up to, but not at, `end`."""
        first, last = np.searchsorted(self.at, [start - 1e-9, end - 1e-9])
        return self.table[first:last]


def fell_back(requests: Table) -> NDArray[np.bool_]:
    """Those that a fallback answered, rightly or not."""
    is_answered = (requests["outcome"] == Outcome.FALLBACK) | (requests["outcome"] == Outcome.WRONG)
    return np.asarray(is_answered & (requests["marked"] | requests["by_standby"]))


def count_outcomes(requests: Table) -> dict[str, int]:
    counts = np.bincount(requests["outcome"], minlength=len(OUTCOMES))
    return dict(zip(OUTCOMES, counts.tolist(), strict=True))
