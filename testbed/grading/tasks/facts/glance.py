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
_TO_LETTERS = bytes(code if chr(code) in string.ascii_lowercase else ord(" ") for code in range(256))
_DENIALS = frozenset(word.encode() for word in (*known.DENIALS, "cannot", "dont", "t"))  # As in "isn't".
_DIGIT_RUNS = re.compile(r"[1-9]\d*").findall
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
        self._digits = counts[0] if counts and is_plain else None
        self._clues = None if self._has_number or has_other_names(expected) else _clues(terms)
        # Another spelling of a name keeps its end.
        self._ends = [t.word[-3:] for t in terms if t.is_capital and len(t.word) >= SHORTEST_RESPELT]

    def __call__(self, answer: str) -> bool | None:
        """None where it takes a reading."""
        lowered = answer.lower()
        before, found, after = lowered.partition(self._text or " ")
        if found and self._is_literal and self._stands_alone(before, after):
            return None if _may_deny(lowered) else True
        if not answer.isascii():
            return None
        words = answer.encode().translate(_TO_WORDS).split()
        if self._digits and not _may_hold(answer, self._digits) and _SPELT_NUMBERS.isdisjoint(words):
            return False
        if self._clues and self._clues.isdisjoint(map(stem, map(bytes.decode, words))):
            return None if any(map(lowered.__contains__, self._ends)) else False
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


def _may_deny(lowered: str) -> bool:
    if not lowered.isascii() or "non" in lowered:
        return any(map(may_deny, lowered.split()))
    return not _DENIALS.isdisjoint(lowered.encode().translate(_TO_LETTERS).split())


def _may_hold(answer: str, number: str) -> bool:
    """A long one may be written in groups, or cut short as in 1914-18."""
    return number[-2:] in answer and (len(number) > 3 or number in _DIGIT_RUNS(answer))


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
