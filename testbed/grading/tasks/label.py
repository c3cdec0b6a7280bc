"""`label`: the answer is the expected class, however its words are joined."""

import re
import unicodedata

from testbed.grading.tasks.task import Task

# Not between digits, nor at either end: 1-2 is not 12, and blood group A- is not A.
_JOINT = re.compile(r"(?<=\D)[\s_-]+(?=\S)|(?<=\d)[\s_-]+(?=[^\d\s])")
_WHOLE_NUMBER = re.compile(r"0*(\d+)(?:\.0+)?")


def _plain(label: str) -> str:
    text = unicodedata.normalize("NFKC", label).casefold().strip().rstrip(".।")
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(text[:100])) else _JOINT.sub("", text)


def score(answer: str, expected: str) -> float:
    return float(_plain(answer) == _plain(expected))


TASK = Task(score, correct=">= 100%")
