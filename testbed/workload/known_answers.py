"""What a stand-in with an `accuracy` says to each question of the loads' datasets."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from random import Random
from typing import NamedTuple

from testbed.grading.assertions import ASSERTS
from testbed.spec.fields import ORIGINAL, key_of
from testbed.workload.conversations import Conversation
from testbed.workload.step_check import StepCheck
from testbed.workload.workload import Workload

_NO_OTHER_ANSWER = "Something else entirely."
_TRIES = 50


class _Question(NamedTuple):
    original: str
    as_sent: str  # It may be perturbed.
    acceptable: list[str]


def known_answers(workloads: Iterable[Workload], accuracy: float, seed: int) -> dict[str, str]:
    """Give it every condition's workloads, so that each finds the same questions answered wrongly."""
    questions = [question for workload in workloads for question in _questions(workload)]
    acceptable = {question.original: question.acceptable for question in questions}
    ranked = sorted(acceptable, key=lambda text: hashlib.sha256(f"{seed}/{text}".encode()).digest())
    right = round(accuracy * len(ranked))
    answers = {text: acceptable[text][0] for text in ranked}
    others, random = sorted(set(answers.values())), Random(seed)
    answers |= {text: _wrong(acceptable[text], others, random) for text in ranked[right:]}
    return {question.as_sent: answers[question.original] for question in questions} | answers


def _questions(workload: Workload) -> Iterator[_Question]:
    if workload.load.turns is not None:
        for turns in map(Conversation(workload.load).turns, workload.rows.values() or [{}]):
            for text, expected in turns:
                if expected:
                    yield _Question(text, text, expected if isinstance(expected, list) else [expected])
        return
    rows = [row for row in workload.rows.values() if row.get("expected") and not row.get(ASSERTS)]
    if not rows or workload.files:
        return
    sent = sorted(StepCheck(workload.name, workload.load.as_steps(), ()).fields)
    keys = [key for name in sent if (key := key_of(name, rows[0]))]
    # With no `input`, the question is what varies the most, unlike a language or a shared passage.
    key = max(keys, key=lambda key: (key == "input", len({str(row.get(key)) for row in rows})), default="")
    for row in rows:
        acceptable = row["expected"] if isinstance(row["expected"], list) else [row["expected"]]
        if isinstance(row.get(key), str):
            yield _Question(str(row.get(ORIGINAL + key, row[key])), row[key], acceptable)


def _wrong(acceptable: list[str], others: list[str], random: Random) -> str:
    """Another row's answer. It shares nothing with a right one, so that no score gives it credit."""
    right = " ".join(acceptable).casefold()
    for other in random.sample(others, min(_TRIES, len(others))):
        said = other.casefold()
        if not any(word in right for word in _words(said)) and not any(
            word in said for word in _words(right)
        ):
            return other
    return _NO_OTHER_ANSWER


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text) or [text]
