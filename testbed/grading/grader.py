"""Grades an answer by a load's task score."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from testbed.errors import InputError
from testbed.extras import require
from testbed.grading.assertions import ASSERTS, assertion_in
from testbed.grading.tasks import TASKS, own
from testbed.grading.tasks.transcripts import WER, word_errors, words_heard
from testbed.grading.tasks.words import spoken_words
from testbed.history.verdicts import Case, Verdicts, never_asked
from testbed.spec.gates import parse_correct
from testbed.spec.judging import Judging

MOST_REMEMBERED = 100_000


class Grade(NamedTuple):
    is_right: bool
    score: float  # From 0 to 1, and higher is better. NaN where there is nothing to compare with.
    errors: int = 0  # For transcripts: the words edited,
    words: int = 0  # and the words expected.


UNGRADED = Grade(True, float("nan"))
SILENCE = [""]  # The acceptable answers of a clip in which nothing is said.


def _merit(grade: Grade) -> tuple[bool, float, int]:
    return grade.is_right, grade.score, -grade.errors


def question_of(row: Mapping[str, Any]) -> str:
    question = row.get("input") or row.get("question") or row.get("query") or row.get("prompt")
    return question if isinstance(question, str) else ""


class Grader:
    """Making one is an InputError if its library or its file is missing."""

    def __init__(self, load: Judging, verdicts: Verdicts = never_asked) -> None:
        self._judge, self._verdicts = load.judge, verdicts
        self.lacks_verdict: str | None = None  # Why, for the first answer on which the judge gave none.
        self._task = task = TASKS.get(load.score)
        self._own = None if task else own.OwnScorer(load.score)
        if task and task.library:
            require(task.library, f"`score: {load.score}`")
        self.correct = load.correct or (task.correct if task else own.CORRECT)
        try:
            self._threshold = parse_correct(self.correct)
        except ValueError as error:
            raise InputError(f"correct: {error}") from error
        # Many bodies differ only in a timestamp or an id. Keyed by hashes, so that no answer is kept.
        self._grades: dict[int, Grade] = {}

    def is_settled_by_prefix(self, row: Mapping[str, Any]) -> bool:
        return bool(self._task and self._task.settled_by_prefix) and not (self._judge or ASSERTS in row)

    def unanswered(self, expected: list[str]) -> Grade:
        if not expected:
            return UNGRADED
        if self._task and self._task.is_error_rate:
            deleted = len(spoken_words(expected[0])) if expected[0] else 0
            return Grade(False, 0.0, deleted, deleted)
        return Grade(False, 0.0)

    def __call__(self, answer: str, expected: list[str], row: Mapping[str, Any]) -> Grade:
        """By the acceptable answer that suits it best. May raise ScorerFailed."""
        context = self._own.wants_row and repr(row) if self._own else question_of(row)
        key = hash((answer, context, *expected))
        grade = self._grades.get(key)
        if grade is None:
            if len(self._grades) >= MOST_REMEMBERED:
                self._grades.clear()
            grades = self._judged(answer, expected, row) or [
                self._grade(answer, one, row) for one in expected
            ]
            grade = self._grades[key] = grades[0] if len(grades) == 1 else max(grades, key=_merit)
        return grade

    def _judged(self, answer: str, expected: list[str], row: Mapping[str, Any]) -> list[Grade]:
        if self._judge is None or ASSERTS in row or expected == SILENCE:
            return []
        verdict = self._verdicts(Case(self._judge.model, question_of(row), tuple(expected), answer))
        if isinstance(verdict, bool):
            return [Grade(verdict, float(verdict))]
        self.lacks_verdict = self.lacks_verdict or verdict or "none is saved in the run"
        return []

    def _grade(self, answer: str, expected: str, row: Mapping[str, Any]) -> Grade:
        task = self._task
        if task and not expected:
            heard = words_heard(answer)
            return Grade(not heard, float(not heard), heard if task.is_error_rate else 0)
        if ASSERTS in row and (assertion := assertion_in(expected)):
            holds = assertion.holds(answer)
            return Grade(holds, float(holds))
        if task and task.is_error_rate:
            errors, words = word_errors(answer, expected)
            rate = errors / words if task is WER else task.score(answer, expected)
            return Grade(self._threshold.holds(rate), max(0.0, 1 - rate), errors, words)
        if task and task.score_given_question:
            score = task.score_given_question(answer, expected, question_of(row))
        elif task:
            score = task.score(answer, expected)
        else:
            assert self._own is not None
            score = self._own(answer, expected, row)
        return Grade(self._threshold.holds(score), score)
