"""The ways in which an answer that holds the expected words may still say something else."""

from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import permutations

from testbed.grading.tasks.facts import vocabulary as known
from testbed.grading.tasks.facts.aliases import RANKS
from testbed.grading.tasks.facts.alignment import Alignment
from testbed.grading.tasks.facts.dates import month_and_day, month_at
from testbed.grading.tasks.facts.spelling import stem
from testbed.grading.tasks.facts.terms import Term, beside

_RIVALS = {stem(word): {stem(other) for other in group - {word}} for group in known.RIVALS for word in group}
_NEAR = 3  # Terms.


def _opposite_reply(found: Alignment) -> bool:
    def reply(terms: list[Term]) -> bool | None:
        is_reply = not beside(terms, 0, 1) or terms[0].word == "yes"
        return known.REPLIES.get(terms[0].key) if is_reply else None

    return {reply(found.answer.terms), reply(found.expected)} == {True, False}


def _opposite_polarity(found: Alignment) -> bool:
    """The first mention decides. A later "do not give X" counts too, unless it goes on to say to whom."""
    given = found.answer.terms
    for index, places in found.places.items():
        is_denied = found.expected[index].is_denied
        if places and is_denied is not None and _first_mention(found, index).is_denied is (not is_denied):
            return True
        if is_denied is False and any(given[p].is_denied and _is_bare_order(given, p) for p in places):
            return True
    denied = [places for index, places in found.places.items() if found.expected[index].is_denied]
    return bool(denied) and not any(denied)


def _first_mention(found: Alignment, index: int) -> Term:
    """Beside its neighbour in the expected text, if it ever is: alone, the word may mean something else."""
    places = found.places[index]
    together = (p for p in places for step in (-1, 1) if p + step in found.places.get(index + step, ()))
    return found.answer.terms[next(together, places[0])]


def _is_bare_order(terms: list[Term], place: int) -> bool:
    return not beside(terms, place, 1) and all(term.is_glue for term in terms[max(0, place - 2) : place])


def _other_date(found: Alignment) -> bool:
    for index, places in found.places.items():
        if date := month_and_day(found.expected, index).values():
            given = [
                other.values() for place in places if (other := month_and_day(found.answer.terms, place))
            ]
            if given and not any(all(a == b for a, b in zip(date, other, strict=False)) for other in given):
                return True
    return False


def _swapped_numbers(found: Alignment) -> bool:
    """2 adults and 3 children are not 3 adults and 2 children."""
    for index, term in enumerate(found.expected):
        for step in (-1, 1) if term.is_number else ():
            if beside(found.expected, index, step) and not month_at(found.expected, index + step):
                others = [beside(found.answer.terms, p, -step) for p in found.places.get(index + step, ())]
                numbers = {
                    other.key for other in others if other and other.is_number and other.unit == term.unit
                }
                if numbers and term.key not in numbers:
                    return True
    return False


def _rival_word(found: Alignment) -> bool:
    keys = {term.key for term in found.expected}
    absent = keys - found.answer.places.keys()
    return any(rival in found.answer.places for key in absent for rival in _RIVALS.get(key, set()) - keys)


def _opposite_by_prefix(found: Alignment) -> bool:
    """As with "stable" and "unstable", whichever of them is expected."""
    words = {term.word for term in found.answer.terms} if found.missing else set()
    return any(
        len(word) > 3
        and (prefix + word in words or (word.startswith(prefix) and word[len(prefix) :] in words))
        for word in (found.expected[index].word for index in found.missing)
        for prefix in known.NEGATING_PREFIXES
    )


def _replaced_word(found: Alignment) -> bool:
    """Marie Curie may be Curie, but not Pierre Curie."""
    for index in found.places:
        term = found.expected[index]
        if (
            term.is_number
            or term.word in known.TITLES
            or term.key in found.asked
            or month_at(found.expected, index)
        ):
            continue
        for step in (-1, 1):
            others = list(_in_its_place(found, index, step))
            is_taken = others and all(other and _is_another(other, term, found) for other in others)
            is_name = term.is_capital and all(other and other.is_capital for other in others)
            if is_taken and (index in found.missing or is_name):
                return True
    return False


def _in_its_place(found: Alignment, index: int, step: int) -> Iterator[Term | None]:
    """What stands where the expected term would, at each mention of its neighbour. None if it is near."""
    given = found.answer.terms
    neighbour = index + step
    while 0 <= neighbour < len(found.expected) and neighbour not in found.places:
        neighbour += step
    for place in found.places.get(neighbour, ()):
        if any(abs(own - place) <= _NEAR for own in found.places[index]):
            yield None
            continue
        other = beside(given, place, -step)
        for skipped in range(1, abs(neighbour - index)):  # Such as the "of" in Bay of Bengal.
            other = beside(given, place - step * skipped, -step) if other and other.is_glue else None
        is_name = found.expected[index].is_capital and given[place].is_capital and beside(given, place, -1)
        yield None if is_name and other and not other.is_capital else other  # "The physicist Curie".


def _is_another(other: Term, term: Term, found: Alignment) -> bool:
    if other.is_glue or other.is_number or other.word in known.TITLES or other.key in found.asked:
        return False
    if any(other.key == each.key for each in found.expected):
        return False
    if not (other.is_capital and term.is_capital):
        return True
    if other.word in RANKS and term.word not in RANKS:
        return False
    if any(
        a.is_shouted and len(a.word) <= 3 and a.word[-1] == b.word[0] for a, b in permutations((term, other))
    ):
        return False  # H.G. Wells is Herbert George Wells.
    short, long = sorted((other.word, term.word), key=len)
    is_misspelt = len(long) - len(short) < 2 and SequenceMatcher(None, short, long).ratio() > 0.82
    return not (long.startswith(short) or is_misspelt)  # An initial, a short form, or a slip in a name.


CONFLICTS: tuple[Callable[[Alignment], bool], ...] = (
    _opposite_reply,
    _opposite_polarity,
    _other_date,
    _swapped_numbers,
    _rival_word,
    _opposite_by_prefix,
    _replaced_word,
)
