"""Makes one term of each number, however it is written, with its sign, unit and bound."""

import re
from contextlib import suppress
from decimal import Decimal
from itertools import pairwise

from testbed.grading.tasks.facts import vocabulary as known
from testbed.grading.tasks.facts.terms import Term

# Three decimals are left as text, since 1.000 is a thousand in Spanish.
_PLAIN = re.compile(r"-?\d{1,20}(?:\.(?!\d\d0$)\d{1,8})?")
_FRACTIONS = {"1/2": Decimal("0.5"), "1/4": Decimal("0.25"), "3/4": Decimal("0.75")}
_NOT_COUNTED = ("second", "time", "unit", "degree", "daily", "weekly", "monthly", "yearly", "hourly")
_LONGEST_BOUND = max(map(len, known.BOUNDS))
NUMBER_WORDS = frozenset().union(
    known.CARDINALS,
    known.ORDINALS,
    known.SCALES,
    known.HALF,
    known.DECADES,
    known.TIMES,
    known.ROMAN,
    known.ONE_BEFORE_A_UNIT,
)


def with_quantities(terms: list[Term]) -> list[Term]:
    read: list[Term] = []
    position = 0
    while position < len(terms):
        term = terms[position]
        if term.word[-1].isdigit() or term.word in NUMBER_WORDS or term.word == "point":
            phrase = _Phrase(terms, position)
            if phrase.read_into(term, read):
                position = phrase.end - 1
                term.pause = terms[position].pause
        read.append(term)
        position += 1
    _join_ranges(read)
    return read


class _Phrase:
    """The words from a number's first to the next pause."""

    def __init__(self, terms: list[Term], start: int) -> None:
        self._terms = terms
        self._start = self.end = start

    def _peek(self, ahead: int = 0) -> str:
        position = self.end + ahead
        passed = self._terms[max(self._start, self.end - 1) : position]
        return (
            "" if position >= len(self._terms) or any(t.pause for t in passed) else self._terms[position].word
        )

    def read_into(self, term: Term, before: list[Term]) -> bool:
        """Takes from `before` the words that belong to the number. False if it is none."""
        previous = before[-1] if before and not before[-1].pause else None
        number = self._number(term, previous)
        if number is None:
            return False
        term.is_number, term.is_glue = True, False
        term.unit = "times" if term.word in known.TIMES else self._unit()
        if previous and previous.word in known.MINUS and not _bound_before(before):
            number = f"-{number}"
            before.pop()
        term.key = number
        if phrase := _bound_before(before):
            term.bound = known.BOUNDS[phrase]
            del before[-len(phrase) :]
        return True

    def _number(self, term: Term, previous: Term | None) -> str | None:
        word, following = term.word, self._peek(1)
        if word in known.ROMAN:  # Only after a name: Henry V, but not "x rays" or "5 mg IV".
            is_numeral = previous is not None and previous.is_capital and not previous.is_glue
            return self._single(known.ROMAN[word]) if is_numeral and term.is_capital else None
        if word in known.DECADES:
            return self._single(f"{known.DECADES[word]}s")
        if word in known.TIMES:
            return self._single(known.TIMES[word])
        if word in known.ONE_BEFORE_A_UNIT:
            is_rate = previous is not None and not previous.is_glue and word in ("a", "an")  # Twice a day.
            return (
                self._single(1)
                if following in known.UNITS and following not in _NOT_COUNTED and not is_rate
                else None
            )
        if word == "one" and (following == "of" or (previous and previous.word in ("no", "the", "which"))):
            return None
        value = self._value()
        if value is None:
            return self._single(word) if word[-1].isdigit() else None
        if self._peek() in known.ORDINAL_ENDINGS:
            self.end += 1
        elif self._peek() == "s" and value >= 20 and value % 10 == 0:  # A decade.
            return self._single(f"{value - 1900 if 1920 <= value < 2000 else value}s")
        return f"{value.normalize():f}"

    def _single(self, number: object) -> str:
        self.end += 1
        return str(number)

    def _value(self) -> Decimal | None:
        """Reads on for as long as the words make one number, as "two hundred and fifty" and "1 1/2" do."""
        total = part = Decimal(0)
        room = Decimal("Infinity")  # A word adds to the number only if it is below this.
        while word := self._peek():
            is_first = self.end == self._start
            skipped = 0
            if not is_first and word in known.AND:
                skipped = 2 if self._peek(1) == "a" else 1
                word = self._peek(skipped)
            amount = known.CARDINALS.get(word, known.ORDINALS.get(word))
            if word in known.HALF or word in _FRACTIONS:
                part, room = part + _FRACTIONS.get(word, _FRACTIONS["1/2"]), Decimal(0)
            elif is_first and _PLAIN.fullmatch(word):
                part, room = Decimal(word), Decimal(0)
            elif word in known.SCALES and not skipped:
                room = Decimal(known.SCALES[word])
                part = (part or 1) * room
                if room > 100:
                    total, part = total + part, Decimal(0)
            elif word == "point" and known.CARDINALS.get(self._peek(1), 10) < 10:
                self.end += 1
                place = Decimal(1)
                while (digit := known.CARDINALS.get(self._peek(), 10)) < 10 and place > 1e-8:
                    place /= 10
                    part += digit * place
                    self.end += 1
                room = Decimal(0)
                continue
            elif amount is not None and amount < room and (not skipped or room > 10 or self._peek() == "y"):
                part += amount
                room = Decimal(0 if amount < 20 or word in known.ORDINALS else 10 if amount < 100 else 100)
            else:
                break
            self.end += skipped + 1
        return None if self.end == self._start else total + part

    def _unit(self) -> str:
        if self._peek() in ("a", "of") and self._terms[self.end - 1].word in known.HALF:
            self.end += self._peek(1) in known.UNITS
        if (self._peek(), self._peek(1)) in (("per", "cent"), ("por", "ciento")):
            self.end += 2
            return "percent"
        unit = known.UNITS.get(self._peek(), "")
        self.end += bool(unit)
        if unit == "degree" and known.UNITS.get(self._peek()) in known.SCALES_OF_HEAT:
            return self._unit()
        if unit and self._peek() in ("per", "por", "प्रति"):
            amount = self._peek(1) if self._peek(1)[-1:].isdigit() else ""
            with suppress(KeyError):
                unit += f"/{amount}{known.MEASURES[self._peek(1 + bool(amount))]}"
                self.end += 2 + bool(amount)
        return unit


def _bound_before(terms: list[Term]) -> tuple[str, ...]:
    last = tuple(term.word if not term.pause else "" for term in terms[-_LONGEST_BOUND:])
    return next((last[start:] for start in range(len(last)) if last[start:] in known.BOUNDS), ())


def _join_ranges(terms: list[Term]) -> None:
    """In "5 to 10 mg" both are milligrams, and neither is the dose."""
    for first, second in pairwise(position for position, term in enumerate(terms) if term.is_number):
        low, joint, high = terms[first], terms[first + 1], terms[second]
        is_between = joint.word in known.AND and first > 0 and terms[first - 1].word in ("between", "entre")
        is_joined = second == first + 2 and (joint.word in known.RANGE_JOINTS or is_between)
        is_tally = not high.unit and joint.word != "or" and (low.key + high.key).isdecimal()
        if is_tally and Decimal(low.key) > Decimal(high.key):  # A game won 24-10.
            continue
        if is_joined and not low.pause and low.unit in ("", high.unit):
            low.unit, low.other_end, high.other_end = high.unit, high.key, low.key
