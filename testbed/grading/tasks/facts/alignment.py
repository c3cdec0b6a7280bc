"""Finds where an answer holds each term of the expected text."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from itertools import pairwise

from testbed.grading.tasks.facts import vocabulary as known
from testbed.grading.tasks.facts.aliases import NICKNAMES
from testbed.grading.tasks.facts.dates import month_at
from testbed.grading.tasks.facts.spelling import is_respelt, stem
from testbed.grading.tasks.facts.terms import Term, beside


class Answer:
    def __init__(self, terms: list[Term]) -> None:
        self.terms = terms
        self.places: dict[str, list[int]] = defaultdict(list)  # By key.
        for place, term in enumerate(terms):
            self.places[term.key].append(place)

    @cached_property
    def is_english(self) -> bool:
        """Or too short to tell."""
        words = [term.word for term in self.terms]
        foreign = sum(word in known.OTHER_GLUE or word[0] > "ɏ" for word in words if len(word) > 1)
        return foreign <= sum(word in known.ENGLISH_GLUE for word in words) + (len(words) < 5)


class Alignment:
    def __init__(self, answer: Answer, expected: list[Term], asked: Collection[str]) -> None:
        """`asked` holds the keys and the units of the question."""
        self.answer, self.expected, self.asked = answer, expected, asked
        # For each expected term that carries meaning, by its index, its places in the answer.
        self.places = {index: self._find(index) for index in _meaningful(expected)}
        if not all(self.places.values()):
            self._find_joined()
            self._find_initials()
            self._find_respelt()
        self.missing = [index for index, found in self.places.items() if not found]

    def _find(self, index: int) -> list[int]:
        term, given = self.expected[index], self.answer.terms
        places = self.answer.places.get(term.key, [])
        if term.is_number:
            return [place for place in places if self._is_same_quantity(given[place], term)]
        if month := month_at(self.expected, index):
            return [place for place in range(len(given)) if month_at(given, place) == month] or places
        if term.is_letter and index:  # The A of vitamin A is not the article.
            before = self.expected[index - 1].key
            return [
                p
                for p in places
                if len(given) == 1 or (p and (given[p].is_capital or given[p - 1].key == before))
            ]
        if not places and term.is_capital and not index and len(self.expected) > 1:
            same = [name for names in NICKNAMES if term.word in names for name in names]
            if same and self.expected[-1].key in self.answer.places:
                return [p for p, other in enumerate(given) if other.is_capital and other.word in same]
        if not places and (unit := known.UNITS.get(term.word)):
            return [
                place
                for place, other in enumerate(given)
                if unit in (other.unit, known.UNITS.get(other.word))
            ]
        return places

    def _is_same_quantity(self, given: Term, wanted: Term) -> bool:
        if not given.is_number or (wanted.bound and given.bound != wanted.bound):
            return False
        is_year = len(wanted.key) == 4 and not (wanted.unit or given.unit or wanted.other_end)
        if given.other_end not in ("", wanted.other_end) and not is_year:
            return False
        if not wanted.unit or given.unit == wanted.unit:
            return True
        if not given.unit:
            return wanted.unit in self.asked
        return wanted.unit == "degree" and given.unit in known.SCALES_OF_HEAT

    def _find_joined(self) -> None:
        """One text may write as one word what the other writes as two."""
        for index, (first, second) in enumerate(pairwise(self.expected)):
            if not (first.is_number or second.is_number):
                self._fill((index, index + 1), self.answer.places.get(stem(first.word + second.word), []))
        for index, term in enumerate(self.expected):
            if self.places.get(index) == [] and not term.is_number:
                self.places[index] = [
                    place
                    for place, (first, second) in enumerate(pairwise(self.answer.terms))
                    if term.word.startswith(first.word) and stem(first.word + second.word) == term.key
                ]

    def _find_initials(self) -> None:
        """WHO is the World Health Organization, in either text."""
        given = self.answer.terms
        if all(self.expected[index].is_capital for index in self.places) and len(self.places) > 1:
            initials = "".join(self.expected[index].word[0] for index in self.places)
            if not any(self.expected[index].is_number for index in self.places):
                self._fill(
                    self.places,
                    [p for p, term in enumerate(given) if term.is_shouted and term.word == initials],
                )
        elif len(self.expected) == 1 and self.expected[0].is_shouted and len(self.expected[0].word) > 1:
            for place, term in enumerate(given):
                before = beside(given, place, -1)
                starts_name = term.is_capital and not (before and before.is_capital and not before.is_glue)
                if starts_name and not term.is_glue and _initials(given, place) == self.expected[0].word:
                    self._fill([0], [place])

    def _find_respelt(self) -> None:
        """Only where the answer shows that it is a name, by a capital that starts no sentence."""
        given = self.answer.terms
        for index, places in self.places.items():
            if not places and (term := self.expected[index]).is_capital and not term.is_number:
                self.places[index] = [
                    place
                    for place, other in enumerate(given)
                    if other.is_capital and beside(given, place, -1) and is_respelt(term.word, other.word)
                ]

    def _fill(self, indexes: Collection[int], places: list[int]) -> None:
        self.places |= {index: places for index in indexes if self.places.get(index) == []}


def _initials(terms: list[Term], place: int) -> str:
    letters = terms[place].word[0]
    while (term := beside(terms, place, 1)) and (term.is_capital or term.word in ("of", "and", "de")):
        letters += "" if term.is_glue else term.word[0]
        place += 1
    return letters


def _meaningful(expected: list[Term]) -> list[int]:
    def is_name(index: int, term: Term) -> bool:
        return term.is_letter and index > 0 and (term.is_capital or index == len(expected) - 1)

    found = [
        i for i, term in enumerate(expected) if not term.is_glue or is_name(i, term) or month_at(expected, i)
    ]
    return found or list(range(len(expected)))
