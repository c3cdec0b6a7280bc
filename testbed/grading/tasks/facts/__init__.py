"""`facts`: the answer states what is expected. It may leave words out, but may change or deny none."""

import re
from functools import lru_cache

from testbed.grading.tasks import contains
from testbed.grading.tasks.facts.alignment import Alignment, Answer
from testbed.grading.tasks.facts.conflicts import CONFLICTS
from testbed.grading.tasks.facts.coverage import is_enough
from testbed.grading.tasks.facts.denials import denied_by, mark_denials
from testbed.grading.tasks.facts.glance import Glance
from testbed.grading.tasks.facts.quantities import with_quantities
from testbed.grading.tasks.facts.terms import Term, terms_of
from testbed.grading.tasks.facts.vocabulary import DENIALS, UNITS
from testbed.grading.tasks.task import Task
from testbed.grading.tasks.words import is_unspaced

_ASIDE = re.compile(r"\([^\d()]*\)")
_YEAR_ASIDE = re.compile(r"\([12]\d{3}\)")
_HEADING = r"(?:Sources?|SOURCES?|References|Citations|Context|Fuentes?|स्रोत)"
_SOURCES = re.compile(rf"(?<=[.!?\n।])[\s*#(\[]{{0,9}}{_HEADING}\**:|\n[ *#]{{0,9}}{_HEADING}\** *\r?\n")
_ROWS_REMEMBERED = 2**15


def score(answer: str, expected: str, question: str = "") -> float:
    # What it quotes below its answer is not its own.
    if (":" in answer or "\n" in answer) and not _SOURCES.search(expected):
        answer = _SOURCES.split(answer, maxsplit=1)[0]
    verdict = answer == expected or _glance(expected)(answer)
    return float(is_stated(answer, expected, question) if verdict is None else verdict)


def is_stated(answer: str, expected: str, question: str = "") -> bool:
    """The full reading."""
    forms = _forms(expected)
    if not forms:
        return expected.strip() in answer  # It is only symbols.
    if is_unspaced(expected) and not contains.score(answer, expected):  # Half of its characters say nothing.
        return False
    asked, denied = _question(question)
    given = _answer(answer, denied)
    if "(" in expected and all(term.key in asked for term in given.terms if term.is_number):
        forms = forms + _forms(_YEAR_ASIDE.sub("", expected))  # As in "Casablanca (1942)".
    alignments = (Alignment(given, form, asked) for form in forms if given.terms)
    return any(
        is_enough(found) and not any(conflict(found) for conflict in CONFLICTS) for found in alignments
    )


def _read(text: str, denied_in_question: frozenset[str] = frozenset()) -> list[Term]:
    terms = with_quantities(terms_of(text))
    mark_denials(terms, denied_in_question)
    return terms


@lru_cache(maxsize=16)  # One answer meets each of its row's aliases in turn.
def _answer(text: str, denied_in_question: frozenset[str]) -> Answer:
    return Answer(_read(text, denied_in_question))


@lru_cache(maxsize=_ROWS_REMEMBERED)
def _question(text: str) -> tuple[frozenset[str], frozenset[str]]:
    """Its keys and units, and what it denies."""
    terms = with_quantities(terms_of(text))
    return frozenset(key for term in terms for key in (term.key, UNITS.get(term.word, term.key))), denied_by(
        terms
    )


@lru_cache(maxsize=_ROWS_REMEMBERED)
def _forms(expected: str) -> list[list[Term]]:
    """Where no number or denial is at stake, an aside may be left out, and either side of an "or" will do."""
    whole = _read(expected)
    texts = []
    if not any(term.word in DENIALS for term in whole):
        texts.append(_ASIDE.sub(" ", expected))
        texts += [] if any(term.is_number for term in whole) else expected.split(" or ")
    return [form for form in (whole, *(_read(text) for text in texts if text != expected)) if form]


@lru_cache(maxsize=_ROWS_REMEMBERED)
def _glance(expected: str) -> Glance:
    return Glance(expected, _read(expected))


TASK = Task(score, correct=">= 100%", settled_by_prefix=True, score_given_question=score)
