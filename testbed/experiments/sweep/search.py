"""Bisection for the hardest value at which the gates still pass. Each step follows from the results."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel

from testbed.errors import InputError
from testbed.spec import quantities
from testbed.spec.harder import Harder

_NUMBER = re.compile(r"(\d{1,15}(?:\.\d+)?|\.\d+)\s*(\D*)")
_PARSERS: tuple[Callable[[object], float], ...] = (
    quantities.parse_duration,
    quantities.parse_size,
    quantities.parse_bit_rate,
    quantities.parse_rate,
    quantities.parse_byte_rate,
)


class Bracket(BaseModel):
    """How far a search has come."""

    status: Literal["searching", "found", "always_passes", "always_fails", "inconclusive"]
    passes: str | None = None  # The hardest value that passed,
    fails: str | None = None  # and the easiest that failed.
    next: str | None = None  # The value to play, or that which stayed inconclusive.


class Search(BaseModel):
    key: str
    low: float
    high: float
    unit: str
    whole: bool
    within: float
    harder: Harder | None = None  # Where the key does not say, both ends are played to learn it.

    def text(self, value: float) -> str:
        return f"{value:.9f}".rstrip("0").rstrip(".") + self.unit

    def advance(self, verdicts: Mapping[str, str]) -> Bracket:
        """`verdicts` holds the settled verdict of each value played, by its text."""
        easy, hard = (self.low, self.high) if self.harder is Harder.HIGHER else (self.high, self.low)
        if self.harder is None:
            for end in (easy, hard):
                if verdicts.get(self.text(end)) not in ("pass", "fail"):
                    return self._bracket(verdicts, None, None, end)
            if (verdicts[self.text(easy)], verdicts[self.text(hard)]) == ("fail", "pass"):
                easy, hard = hard, easy
            elif verdicts[self.text(easy)] == verdicts[self.text(hard)]:
                return Bracket(
                    status="always_passes" if verdicts[self.text(easy)] == "pass" else "always_fails"
                )
        while (middle := self._middle(*sorted((easy, hard)))) is not None:
            verdict = verdicts.get(self.text(middle))
            if verdict not in ("pass", "fail"):
                return self._bracket(verdicts, easy, hard, middle)
            easy, hard = (middle, hard) if verdict == "pass" else (easy, middle)
        # An end of the range is played only if the search has come up against it.
        for end in (easy, hard):
            if verdicts.get(self.text(end)) not in ("pass", "fail"):
                return self._bracket(verdicts, easy, hard, end)
        if verdicts[self.text(easy)] == "fail":
            return Bracket(status="always_fails", fails=self.text(easy))
        if verdicts[self.text(hard)] == "pass":
            return Bracket(status="always_passes", passes=self.text(hard))
        return Bracket(status="found", passes=self.text(easy), fails=self.text(hard))

    def _bracket(
        self, verdicts: Mapping[str, str], easy: float | None, hard: float | None, wanted: float
    ) -> Bracket:
        passes, fails = (None if end is None else self.text(end) for end in (easy, hard))
        return Bracket(
            status="inconclusive" if self.text(wanted) in verdicts else "searching",
            passes=passes if passes and verdicts.get(passes) == "pass" else None,
            fails=fails if fails and verdicts.get(fails) == "fail" else None,
            next=self.text(wanted),
        )

    def _middle(self, low: float, high: float) -> float | None:
        """None once the two are close enough. Halving their ratio gives the same precision at every scale."""
        # No ratio reaches zero, so a hundredth of the range stands in for it.
        start = low or self.high / 100
        if high <= start * (1 + self.within) + 1e-12:
            return None
        middle = math.sqrt(start * high)
        middle = round(middle) if self.whole else float(f"{middle:.{3 if self.within >= 0.05 else 4}g}")
        middle = max(middle, 1) if self.whole else middle
        return middle if low < middle < high else None


def parse_search(text: str, within: str) -> Search:
    """As far as the text tells. `Spec.informed` adds what the scenario knows of the key."""
    key, _, span = text.partition("=")
    ends = [_NUMBER.fullmatch(end.strip()) for end in span.split("..")] if len(span) < 200 else []
    if not key or len(ends) != 2 or ends[0] is None or ends[1] is None:
        raise InputError(
            f"--find {text[:80]}: write it as a.b=LOW..HIGH, such as links.uplink.down=20kbit..2Mbit"
        )
    first, second = ends[0], ends[1]
    values, units = [float(first[1]), float(second[1])], [first[2], second[2]]
    # 64..512MB, and 0..20%.
    unit = units[0] or units[1]
    if units[1] and units[1] != unit:
        sizes = _unit_sizes(units, text)
        unit = units[sizes.index(min(sizes))]
        values = [value * size / min(sizes) for value, size in zip(values, sizes, strict=True)]
    if values[0] == values[1]:
        raise InputError(f"--find {text}: the two ends are the same")
    try:
        precision = quantities.parse_share(within)
    except ValueError as error:
        raise InputError(f"--within: {error}") from error
    if not 0.01 <= precision <= 1:
        raise InputError("--within must be from 1% to 100%")
    is_whole = not unit and "." not in first[1] + second[1]
    return Search(key=key, low=min(values), high=max(values), unit=unit, whole=is_whole, within=precision)


def _unit_sizes(units: list[str], text: str) -> list[float]:
    for parse in _PARSERS:
        with suppress(ValueError):
            return [parse(f"1{unit}") for unit in units]
    raise InputError(f"--find {text}: {units[0]} and {units[1]} are not units of one kind")
