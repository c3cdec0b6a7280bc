"""The timeline strip: a character for each slice of a condition, so that it reads without colour."""

from rich.text import Text

from testbed.scoring.result import ConditionResult, Slice
from testbed.spec.quantities import format_duration

SYMBOLS = {"ok": ".", "fallback": "f", "declined": "d", "wrong": "W", "error": "E", "timeout": "T"}
STYLES = {
    "ok": "green",
    "fallback": "cyan",
    "declined": "yellow",
    "wrong": "magenta",
    "error": "red",
    "timeout": "red",
}


def _symbol(part: Slice) -> tuple[str, str]:
    """The commonest outcome; of several as common, the worst."""
    outcome = max(reversed(SYMBOLS), key=part.outcomes.__getitem__)
    return (SYMBOLS[outcome], STYLES[outcome]) if part.outcomes[outcome] else (" ", "")


def strip_rows(condition: ConditionResult) -> list[tuple[str, Text]]:
    """Each row's label and its characters."""
    rows = [("outcomes", Text.assemble("|", *map(_symbol, condition.strip), "|"))]
    for name in condition.during:
        marks = "".join("#" if name in part.faults else " " for part in condition.strip)
        rows.append((name, Text(f"|{marks}|")))
    axis = "0 s" + format_duration(condition.duration).rjust(len(condition.strip) - 1)
    return [*rows, ("", Text(axis, "dim"))]


def legend() -> Text:
    keys = [Text.assemble((symbol, STYLES[name]), f" {name}") for name, symbol in SYMBOLS.items()]
    return Text("  ").join([*keys, Text("# fault")])
