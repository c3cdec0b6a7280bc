"""Numbers as YAML 1.2 spells them. They keep their spelling, for where text is wanted."""

import math
import re

# Unlike in YAML, a leading zero makes text: 007 and 0755 are codes more often than amounts.
NUMBER = re.compile(r"[-+]?(?:\.[0-9]+|(?:0|[1-9][0-9]*)(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?\Z")


class _Spelled:
    """So that `version: 1.10` is not 1.1, and a telephone number keeps its plus."""

    spelling = ""

    def __str__(self) -> str:
        return self.spelling


class _Whole(_Spelled, int):
    pass


class _Fraction(_Spelled, float):
    pass


def as_number(value: object) -> object:
    """The number that a text spells, as `${COUNT}` may. Anything else comes back as it is."""
    if not isinstance(value, str) or not NUMBER.match(value) or not math.isfinite(float(value)):
        return value
    is_whole = value.lstrip("+-").isdecimal()
    if is_whole and str(int(value)) == value:
        return int(value)
    number = _Whole(value) if is_whole else _Fraction(value)
    number.spelling = value
    return number
