"""Whether an answer holds enough of the expected text."""

from testbed.grading.tasks.facts import vocabulary as known
from testbed.grading.tasks.facts.aliases import KINDS, RANKS
from testbed.grading.tasks.facts.alignment import Alignment
from testbed.grading.tasks.facts.dates import month_and_day
from testbed.grading.tasks.facts.terms import Term, beside


def is_enough(found: Alignment) -> bool:
    """Half of the words that tell, or all of them in a prescription. A year will do for a date."""
    if not found.missing:
        return True
    expected = found.expected
    unasked = [index for index in found.places if expected[index].key not in found.asked]
    details = {place for index in unasked for place in month_and_day(expected, index)}
    if any(_is_vital(expected, index) for index in found.missing if index not in details) or _lacks_an_item(
        found
    ):
        return False
    telling = [index for index in found.places if index not in details and _tells(expected[index], found)]
    if not set(telling) & set(found.missing):
        return bool(telling)
    if any(term.unit.partition("/")[0] in known.DOSES for term in expected):
        return False
    held = [index for index in telling if _is_held(found, index)]
    if all(_is_kind(expected, index) for index in held):
        return False
    # With no question to go by, any word might be its echo, so just half will not do.
    lost = [index for index in telling if index not in held and not _is_kind(expected, index)]
    is_most = len(held) > len(lost) or (len(held) == len(lost) and len(found.asked) > 2)
    # How much people let an answer leave out was measured only in English.
    return _has_surname(found, held) or (found.answer.is_english and is_most)


def _is_kind(expected: list[Term], index: int) -> bool:
    word = expected[index].word
    return word in KINDS or (word in RANKS and index < len(expected) - 1)


def _has_surname(found: Alignment, held: list[int]) -> bool:
    """Mozart will do for Wolfgang Amadeus Mozart."""
    expected = found.expected
    is_name = all(term.is_capital and not (term.is_number or term.pause == ",") for term in expected)
    is_name &= not expected[-1].is_shouted or all(term.is_shouted for term in expected)
    return (
        is_name and len(expected) <= 3 and held[-1] == len(expected) - 1 and not _is_kind(expected, held[-1])
    )


def _is_vital(expected: list[Term], index: int) -> bool:
    term, following = expected[index], beside(expected, index, 1)
    is_initial = following is not None and following.is_capital and not following.is_number
    is_rate = term.word in known.UNITS and any(other.is_number for other in expected)
    return term.is_number or (term.is_letter and not is_initial) or is_rate or term.word in known.CHOICES


def _tells(term: Term, found: Alignment) -> bool:
    """A wrong answer repeats the question's words as readily as a right one."""
    is_slight = term.is_letter or term.is_glue or term.word in known.TITLES
    return term.is_number or not (is_slight or term.key in found.asked)


def _is_held(found: Alignment, index: int) -> bool:
    """The "new" of a new idea is no part of New Mexico."""
    term, given = found.expected[index], found.answer.terms
    words = [each for each in found.expected if not each.is_glue and not each.is_number]
    is_name = not term.is_number and all(each.is_capital and not each.is_shouted for each in words)
    if is_name and any(each.is_capital for each in given):
        return any(given[place].is_capital for place in found.places[index])
    return bool(found.places[index])


def _lacks_an_item(found: Alignment) -> bool:
    """Of a list such as "red, white and blue"."""
    if not any(term.word in known.AND for term in found.expected):
        return False
    items: list[list[bool]] = [[]]
    for index, term in enumerate(found.expected):
        if index in found.places:
            items[-1].append(bool(found.places[index]))
        if term.pause or term.word in known.AND:
            items.append([])
    return any(item and not any(item) for item in items)
