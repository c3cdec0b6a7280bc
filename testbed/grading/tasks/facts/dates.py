"""Dates, in any order of day and month."""

from testbed.grading.tasks.facts.terms import Term
from testbed.grading.tasks.facts.vocabulary import MONTHS

_LONGEST_DATE = 4  # Terms before the year, as in "3 de mayo de 2005".


def month_at(terms: list[Term], position: int) -> str | None:
    """Only near a number, since "may" and "march" are verbs too."""
    month = MONTHS.get(terms[position].word)
    near = terms[max(0, position - 2) : position + 3] if month else ()
    return month if any(term.is_number and not term.unit for term in near) else None


def month_and_day(terms: list[Term], year: int) -> dict[int, str]:
    """By their places, those of the two that stand before the term at `year`, if it is one."""
    if not _is_count(terms[year], 3, 4):
        return {}
    near = range(max(0, year - _LONGEST_DATE), year)
    months = [(place, month) for place in near if (month := month_at(terms, place))]
    if not months:
        return {}
    at = months[-1][0]
    before = at - 1 - (at > 0 and terms[at - 1].word in ("of", "de"))
    days = [(p, terms[p].key) for p in (before, *range(at + 1, year)) if p >= 0 and _is_count(terms[p], 1, 2)]
    return dict(months[-1:] + days[-1:])


def _is_count(term: Term, *lengths: int) -> bool:
    return term.is_number and not term.unit and len(term.key) in lengths and term.key.isdigit()
