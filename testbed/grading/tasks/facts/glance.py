"""Settles the plain cases without reading the answer: the expected text as it is, or nothing like it."""

import re
import string
from itertools import pairwise

from testbed.grading.tasks.facts import vocabulary as known
from testbed.grading.tasks.facts.aliases import has_other_names
from testbed.grading.tasks.facts.quantities import NUMBER_WORDS
from testbed.grading.tasks.facts.spelling import SHORTEST_RESPELT, stem
from testbed.grading.tasks.facts.terms import Term, may_deny

_TO_WORDS = bytes.maketrans(
    (string.ascii_uppercase + string.punctuation).encode(),
    string.ascii_lowercase.encode() + b" " * len(string.punctuation),
)
_SPELT_NUMBERS = frozenset(word.encode() for word in NUMBER_WORDS - known.ONE_BEFORE_A_UNIT)
# Beside a number, these may make another quantity of it.
_BEFORE = frozenset().union(NUMBER_WORDS, known.MINUS, known.RANGE_JOINTS, known.AND, ["point"])
_AFTER = _BEFORE.union(known.UNITS, ("per", "por"))


class Glance:
    def __init__(self, expected: str, terms: list[Term]) -> None:
        self._text = expected.lower().rstrip(".")
        self._has_number = any(term.is_number for term in terms)
        self._is_literal = bool(self._text) and not any(map(may_deny, expected.split()))
        self._is_literal &= not any(term.key in known.REPLIES for term in terms)
        is_dated = any(term.word in known.MONTHS for term in terms)
        counts = [term.key for term in terms if term.is_number and re.fullmatch(r"[2-9]|\d\d+", term.key)]
        is_plain = not (is_dated or "(" in expected or has_other_names(expected))
        self._digits = counts[0][-2:] if counts and is_plain else None
        self._clues = None if self._has_number or has_other_names(expected) else _clues(terms)
        # Another spelling of a name keeps its end.
        self._ends = [t.word[-3:] for t in terms if t.is_capital and len(t.word) >= SHORTEST_RESPELT]

    def __call__(self, answer: str) -> bool | None:
        """None where it takes a reading."""
        before, found, after = answer.lower().partition(self._text or " ")
        if found and self._is_literal and self._stands_alone(before, after):
            return None if any(map(may_deny, answer.split())) else True
        if not answer.isascii():
            return None
        words = answer.encode().translate(_TO_WORDS).split()
        if self._digits and self._digits not in answer and _SPELT_NUMBERS.isdisjoint(words):
            return False
        if self._clues and self._clues.isdisjoint(map(stem, map(bytes.decode, words))):
            return None if any(map(answer.lower().__contains__, self._ends)) else False
        return None

    def _stands_alone(self, before: str, after: str) -> bool:
        is_stop = after[:2] in (".", ". ", ", ", "!", "! ", "।", "। ")
        if before[-1:] not in ("", " ") or not (is_stop or after[:1] in ("", " ")):
            return False
        if not self._has_number:
            return True
        last = before[:-1].rpartition(" ")[2]
        following = after[1:].partition(" ")[0].rstrip(".,")
        is_clear_before = not before or (last.rstrip(".,:").isalpha() and last not in _BEFORE)
        return is_clear_before and (is_stop or not after or (following.isalpha() and following not in _AFTER))


def _clues(terms: list[Term]) -> frozenset[str] | None:
    """An answer that could be right has one of these stems. None where it might have any."""
    meant = [term for term in terms if not term.is_glue]
    if not meant or any(
        term.is_shouted or term.word in known.UNITS or term.word in known.TITLES for term in meant
    ):
        return None
    if any(term.word in ("plus", "minus", "positive", "negative") or term.is_letter for term in terms):
        return None
    initials = "".join(term.word[0] for term in meant)
    starts = [
        word[:end] for word in (initials, *(term.word for term in meant)) for end in range(1, len(word) + 1)
    ]
    return frozenset(map(stem, [*starts, *(a.word + b.word for a, b in pairwise(terms))]))
