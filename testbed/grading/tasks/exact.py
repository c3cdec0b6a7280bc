"""`exact`: the answer has the expected words and no others."""

from testbed.grading.tasks.task import Task
from testbed.grading.tasks.words import words


def score(answer: str, expected: str) -> float:
    return float(words(answer) == words(expected))


TASK = Task(score, correct=">= 100%")
