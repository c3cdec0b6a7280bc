"""Turns values, and text that came from users, into what is safe to show."""

import re

from rich.text import Text

from testbed.scenario.gates import METRIC_UNITS
from testbed.scenario.quantities import format_duration, format_share, format_size
from testbed.scoring.result import Scores

# Control characters but the line feed, marks that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMATS = {
    "share": format_share,
    "seconds": format_duration,
    "bytes": format_size,
    "number": "{:.0f}".format,
}
UNMEASURED = "-"


def plain(text: str, style: str = "", *, lines: bool = False) -> Text:
    """Text in which no markup or terminal escape has effect. It is one line, unless `lines` is set."""
    text = text.replace("\t", " ").replace("\r\n", "\n")
    text = _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    return Text(text if lines else text.replace("\n", " "), style)


def format_metric(metric: str, value: float | None, at_least: float | None = None) -> str:
    unit = METRIC_UNITS[metric]
    if at_least is not None:
        return f">= {_FORMATS[unit](at_least)}"
    if value is None:
        return UNMEASURED
    text = _FORMATS[unit](value)
    # One failure in ten thousand must not read as none.
    if unit == "share" and value not in (0, 1):
        return {"0%": "<0.1%", "100%": ">99.9%"}.get(text, text)
    return "<1 ms" if text == "0 ms" else text


def metric_of(scores: Scores, metric: str) -> str:
    return format_metric(metric, scores.metrics[metric], scores.at_least.get(metric))
