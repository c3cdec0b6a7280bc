"""`f1`: the harmonic mean of precision and recall over words."""

from collections import Counter

from testbed.grading.tasks.task import Task
from testbed.grading.tasks.words import words


def score(answer: str, expected: str) -> float:
    given, wanted = words(answer), words(expected)
    shared = (Counter(given) & Counter(wanted)).total()
    return 2 * shared / (len(given) + len(wanted))


TASK = Task(score, correct=">= 50%")
