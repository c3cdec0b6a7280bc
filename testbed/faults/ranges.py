"""The values that a kind of fault offers to be drawn at random."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import product
from random import Random
from typing import Any, TypeAlias

from pydantic import JsonValue

from testbed.spec.harder import Harder


@dataclass(frozen=True)
class Span:
    """Numbers above zero. Each factor of ten is as likely, since a system's limit may lie at any scale."""

    low: float
    high: float
    unit: str = ""
    whole: bool = False

    def drawn(self, random: Random) -> str | float:
        return self.at(random.random())

    def at(self, share: float) -> str | float:
        """So far from `low` to `high`, as it is typed, to two digits."""
        exact = math.exp(math.log(self.low) + share * math.log(self.high / self.low))
        value = min(max(float(f"{exact:.2g}"), self.low), self.high)
        number = round(value) if self.whole else value
        return f"{Decimal(f'{number:.6g}'):f}{self.unit}" if self.unit else number

    def twice_as_hard_as(self, value: float, harder: Harder | None) -> "Span | None":
        """The part of it that is, if any."""
        if harder is Harder.LOWER:
            part = replace(self, high=min(self.high, value / 2))
        else:
            part = replace(self, low=max(self.low, value * 2))
        return part if part.low <= part.high else None


# Keys as they are typed. A tuple stands for any one of its items.
Ranges: TypeAlias = Mapping[str, "Span | Ranges | tuple[str | int, ...] | str | int"]


def choices(ranges: Ranges) -> list[Ranges]:
    """One for each way to choose from its tuples. Spans stay."""

    def options(offered: "Span | Ranges | tuple[str | int, ...] | str | int") -> Sequence[Any]:
        if isinstance(offered, Mapping):
            return choices(offered)
        return offered if isinstance(offered, tuple) else [offered]

    return [dict(zip(ranges, values, strict=True)) for values in product(*map(options, ranges.values()))]


def placed(ranges: Ranges, place: Callable[[str, Span], JsonValue], within: str = "") -> dict[str, JsonValue]:
    """One of `choices`, with a value for each span. `place` gets its key, as `harder` takes it."""
    keys: dict[str, Any] = dict(ranges)
    for key, offered in ranges.items():
        if isinstance(offered, Span):
            keys[key] = place(within + key, offered)
        elif isinstance(offered, Mapping):
            keys[key] = placed(offered, place, f"{within}{key}.")
    return keys


def drawn(ranges: Ranges, random: Random) -> dict[str, JsonValue]:
    keys: dict[str, JsonValue] = {}
    for key, offered in ranges.items():
        if isinstance(offered, Span):
            keys[key] = offered.drawn(random)
        elif isinstance(offered, Mapping):
            keys[key] = drawn(offered, random)
        else:
            keys[key] = random.choice(offered) if isinstance(offered, tuple) else offered
    return keys
