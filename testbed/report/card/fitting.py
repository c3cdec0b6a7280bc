"""Keeps the card to one page without a browser to measure it. The stylesheet's clamps are the backstop."""

import math
from collections.abc import Iterable

from rich.cells import cell_len

from testbed.report.text import clipped

_SHORTEST_CUT = 110


def fitted(lines: list[str], letters: int, most_lines: int) -> list[str]:
    """As many of the lines as fit, as sentences, the longest shortened; then a count of the rest."""
    count = min(len(lines), most_lines)
    while sum(min(len(line), _SHORTEST_CUT) for line in lines[:count]) > letters:
        count -= 1
    longest = letters
    while sum(min(len(line), longest) for line in lines[:count]) > letters:
        longest -= 5
    shown = [_sentence(line, longest) for line in lines[:count]]
    return shown + [f"{len(lines) - count} more in report.html."] * (count < len(lines))


def _sentence(line: str, most: int) -> str:
    """One that is too long ends at a clause, if that keeps half of the room."""
    line = line.rstrip(".")
    clause = max(line.rfind(mark, 0, most) for mark in (": ", "; ", ". "))
    line = line[:clause] if len(line) > most and clause > most / 2 else line
    return clipped(f"{line[:1].upper()}{line[1:]}.", most + 1)


def height(texts: Iterable[str | None], width: int, most: int, label: int = 0) -> int:
    """A generous guess at the lines that paragraphs take, each `width` letters wide and clamped to `most`."""

    def letters(text: str) -> float:
        # Capitals are up to twice as wide, and a long word leaves the end of a line empty.
        return label + cell_len(text) + sum(map(str.isupper, text)) + max(map(len, text.split()), default=0)

    return sum(min(most, math.ceil(letters(text or "not stated") / width)) for text in texts)
