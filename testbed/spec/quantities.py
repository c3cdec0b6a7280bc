"""Quantities as users type them, to plain numbers: seconds, bytes, bits a second and fractions."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo

from testbed.spec.base import is_resolved
from testbed.spec.numbers import as_number
from testbed.spec.suggest import unknown

_NUMBER = r"(?:\d{1,15}(?:\.\d{0,20})?|\.\d{1,20})"
_QUANTITY = re.compile(rf"\s*({_NUMBER})\s*([^\d\s.,][^\d]*)?")
_DURATION_PART = re.compile(rf"{_NUMBER}\s*[a-zµ]+\s*", re.IGNORECASE)


def _spellings(*rows: tuple[str, float]) -> dict[str, float]:
    return {word: factor for words, factor in rows for word in words.split()}


SECONDS = _spellings(
    ("ns nsec nanos nanoseconds", 1e-9),
    ("us µs usec micros microseconds", 1e-6),
    ("ms msec msecs millis milliseconds", 1e-3),
    ("s sec secs second seconds", 1),
    ("m min mins minute minutes", 60),
    ("h hr hour hours", 3600),
)
BITS_A_SECOND = _spellings(
    ("bit bit/s bps", 1),
    ("kbit kbit/s kbps kb/s", 1e3),
    ("Mbit Mbit/s Mbps Mb/s", 1e6),
    ("Gbit Gbit/s Gbps Gb/s", 1e9),
)
_BYTES = _spellings(
    ("B byte bytes", 1), ("kB KiB k", 2**10), ("MB MiB M", 2**20), ("GB GiB G", 2**30), ("TB TiB", 2**40)
)
_A_SECOND = _spellings(("/s /sec /second rps", 1), ("/min /m /minute", 1 / 60), ("/h /hour", 1 / 3600))


def _parse(value: object, units: dict[str, float], kind: str, example: str) -> float:
    text = str(value)
    match = None if isinstance(value, bool) else _QUANTITY.fullmatch(text)
    if match is None:
        hint = "; write decimals with a point and no thousands separator" if "," in text else ""
        raise ValueError(f"{text[:80]!r} is not a {kind}, such as {example}{hint}")
    number, unit = float(match[1]), "".join((match[2] or "").split())
    if not unit:
        if number == 0:
            return 0.0
        raise ValueError(f"{text} needs a unit, as in {example}")
    factor = {name.lower(): factor for name, factor in units.items()}.get(unit.lower())
    if factor is None:
        raise ValueError(unknown(f"{kind} unit", unit, units))
    return round(number * factor, 12)


def parse_duration(value: object) -> float:
    text = str(value).strip()
    parts = _DURATION_PART.findall(text[:80])
    pieces = parts if len(parts) > 1 and "".join(parts) == text else [value]
    return sum(_parse(piece, SECONDS, "duration", "300ms or 5s") for piece in pieces)


def parse_bit_rate(value: object) -> float:
    if re.search(r"B(ps|/[sS])\s*$", str(value)):
        raise ValueError(f"{value} reads as bytes a second; give bits, as in 768kbit or 1.6Mbps")
    return _parse(value, BITS_A_SECOND, "bit rate", "768kbit or 1.6Mbps")


def parse_size(value: object) -> int:
    return round(_parse(value, _BYTES, "size", "512MB or 2GB"))


def _parse_byte_count(value: object) -> int:
    number = as_number(value)
    return number if type(number) is int else parse_size(value)


def parse_byte_rate(value: object) -> int:
    units = {f"{name}/s": factor for name, factor in _BYTES.items()}
    return round(_parse(value, units, "transfer rate", "20MB/s"))


def parse_rate(value: object) -> float:
    return _parse(value, _A_SECOND, "rate", "2/s or 30/min")


def parse_share(value: object) -> float:
    return _parse(value, {"%": 0.01, "percent": 0.01}, "share", "1%")


def parse_in(units: dict[str, float], kind: str, example: str) -> Callable[[object], float]:
    """A parser for a quantity that only one key uses, such as decibels."""
    return lambda value: _parse(value, units, kind, example)


def typed(parse: Callable[[object], object], written_as: object = str | float) -> BeforeValidator:
    """Parses what a user typed, and lets a resolved plan's plain numbers through."""

    def validate(value: object, info: ValidationInfo) -> Any:
        return value if is_resolved(info) else parse(value)

    return BeforeValidator(validate, json_schema_input_type=written_as)


LONGEST_TIME = 7 * 24 * 3600

Duration = Annotated[float, Field(ge=0, le=LONGEST_TIME), typed(parse_duration)]
PositiveDuration = Annotated[float, Field(gt=0, le=LONGEST_TIME), typed(parse_duration)]
BitRate = Annotated[float, Field(ge=100, le=1e11), typed(parse_bit_rate)]
Size = Annotated[int, Field(ge=0, le=2**50), typed(parse_size)]
ByteCount = Annotated[int, Field(ge=0), typed(_parse_byte_count)]
ByteRate = Annotated[int, Field(ge=1024), typed(parse_byte_rate)]
Rate = Annotated[float, Field(gt=0), typed(parse_rate)]
Share = Annotated[float, Field(ge=0, le=1), typed(parse_share)]


def format_duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if 0 < abs(seconds) < 1 else f"{round(seconds, 2):g} s"


def format_rate(rate: float) -> str:
    return f"{rate:.5g}/s" if rate >= 1 else f"{rate * 60:.3g}/min"


def format_bit_rate(rate: float) -> str:
    return f"{rate / 1e6:.4g} Mbit/s" if rate >= 1e6 else f"{rate / 1e3:.4g} kbit/s"


def format_size(size: float) -> str:
    for unit, factor in (("GB", 2**30), ("MB", 2**20), ("kB", 2**10)):
        if size >= factor:
            return f"{round(size / factor, 1):g} {unit}"
    return f"{size:.0f} B"


def format_share(share: float) -> str:
    return f"{round(share * 100, 1):g}%"
