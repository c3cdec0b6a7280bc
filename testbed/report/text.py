"""Turns values, and text that came from users, into what is safe to show."""

import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from rich.text import Text

from testbed.spec.metrics import METRICS
from testbed.spec.quantities import format_duration, format_share, format_size

if TYPE_CHECKING:  # Every command prints through this file, and most score nothing.
    from testbed.scoring.result import GateResult, Scores

# Control characters but the line feed, marks that reorder text, and what neither UTF-8 nor XML can hold.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_FORMATS: dict[str, Callable[[float], str]] = {
    "share": format_share,
    "seconds": format_duration,
    "bytes": format_size,
    "joules": lambda joules: f"~{float(f'{joules:.2g}'):g} J",  # Always an estimate.
}
UNMEASURED = "-"


def printable(text: str) -> str:
    """The text with each character that a terminal would obey spelt out."""
    text = text.replace("\t", " ").replace("\r\n", "\n")
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def plain(text: str, style: str = "", *, lines: bool = False) -> Text:
    """Text in which no markup or terminal escape has effect. It is one line, unless `lines` is set."""
    text = printable(text)
    return Text(text if lines else text.replace("\n", " "), style)


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1].rstrip() + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_metric(
    metric: str, value: float | None, at_least: float | None = None, at_most: float | None = None
) -> str:
    unit = METRICS[metric].unit
    show = _FORMATS.get(unit, lambda number: f"{round(number, 2):.12g}")
    if at_most is not None:
        return f"{show(at_least or 0)} to {show(at_most)}"
    if at_least is not None:
        return f">= {show(at_least)}"
    if value is None:
        return UNMEASURED
    text = show(value)
    # One failure in ten thousand must not read as none.
    if unit == "share" and value not in (0, 1):
        return {"0%": "<0.1%", "100%": ">99.9%" if value < 1 else ">100%"}.get(text, text)
    return "<1 ms" if text == "0 ms" else text


def metric_of(scores: "Scores", metric: str) -> str:
    known = (scores.metrics, scores.at_least, scores.at_most)
    return format_metric(metric, *(values.get(metric) for values in known))


def value_of(gate: "GateResult") -> str:
    return format_metric(gate.metric, gate.value, gate.at_least, gate.at_most)


def interval_of(scores: "Scores", metric: str) -> str:
    """Such as "83-95%", rounded outward; empty where there is none."""
    if metric not in scores.intervals or metric in scores.at_least:
        return ""
    low, high = scores.intervals[metric]
    if high is None:
        return f">= {format_metric(metric, low)}"
    if METRICS[metric].unit == "share":
        steps = 1 if high - low > 0.02 else 10
        return f"{math.floor(low * 100 * steps) / steps:g}-{math.ceil(high * 100 * steps) / steps:g}%"
    return _times(low, high)


def board_range_of(scores: "Scores", metric: str) -> str:
    """Such as "80-140 ms": where it is likely to lie on the real board. Empty where nothing was predicted."""
    if metric not in scores.board_ranges:
        return ""
    low, high = scores.board_ranges[metric]
    return f"{low:.3g}-{high:.3g}" if METRICS[metric].is_pace else _times(low, high)


def _times(low: float, high: float) -> str:
    scale, unit = (1000, "ms") if high < 1 else (100, "s")
    ends = math.floor(round(low * scale, 6)), math.ceil(round(high * scale, 6))
    return "-".join(f"{end if unit == 'ms' else end / scale:g}" for end in ends) + f" {unit}"
