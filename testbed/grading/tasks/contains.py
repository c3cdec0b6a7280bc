"""`contains`: the expected words and numbers stand in the answer, whole and in order."""

from testbed.grading.tasks.task import Task
from testbed.grading.tasks.words import words


def score(answer: str, expected: str) -> float:
    return float(f" {' '.join(words(expected))} " in f" {' '.join(words(answer))} ")


TASK = Task(score, correct=">= 100%", settled_by_prefix=True)
