"""The rows of a table that people laid out: a title above its header, units below it, totals at its end."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from testbed.errors import InputError
from testbed.workload.datasets.rows import KNOWN_FIELDS, Row, Say, plain_name

HEADER_WITHIN = 20  # Rows, blank ones aside.
Record = tuple[int, list[str]]  # A row that is not blank: its line, and its trimmed cells.

_FIGURE = re.compile(r"[\s$€£₹+-]*(?:\d[\d\s.,':]*%?)?")
_COUNTED = r"(?:\s*(?:of )?(?:rows|questions|items))?[\s:=]*[\d\s.,]*"
_TOTAL = re.compile(
    rf"(?i:(?:grand |sub-?)?total(?:s|e|es| g[eé]n[eé]ral)?|gesamt|summe|jumla|कुल|合计|総計){_COUNTED}"
)
_SUMMARY = re.compile(rf"(?i:sum|average|mean|count){_COUNTED}")  # Ordinary words too, unless at the end.
_UNIT = re.compile(
    r"(?i:\([^()\d]{1,20}\)|\[[^][\d'\",]{1,20}\]|[-–—%#]+|[mµun]?s|sec(?:ond)?s|min|[km]?bps|[km]?bit/s"
    r"|[km]b|bytes|[mk]g|ml|°c|text|string|str|int(?:eger)?|float|number|tokens|units?)?"
)
_MOST_SUMMARIES = 5


class Header(NamedTuple):
    line: int
    cells: list[str]
    known: int  # How many of the wanted fields it names.

    @property
    def fit(self) -> tuple[int, int, int]:
        """The best header is the first row that names the most."""
        return self.known, -self.line, sum(map(bool, self.cells))


def best_header(records: Iterable[Record], wanted: Collection[str]) -> Header | None:
    known = {plain_name(name) for name in (*KNOWN_FIELDS, *wanted)}
    headers = (Header(line, cells, len(known & set(map(plain_name, cells)))) for line, cells in records)
    return max(headers, key=lambda header: header.fit, default=None)


def rows_under(
    header: Header, records: Iterable[Record], source: str, say: Say, *, keep_case: bool, hint: str
) -> Iterator[Row]:
    """`hint` says what to do about a row with too many cells."""
    names = [plain_name(cell) for cell in header.cells]
    columns = {name: index for index, name in enumerate(names) if name}
    for index, name in enumerate(names):
        if name and columns[name] != index:
            raise InputError(f"{source}:{header.line}: the column {name!r} is given twice")
    if keep_case:
        columns = {header.cells[index]: index for index in columns.values()}
    width = max(columns.values()) + 1

    def is_header(cells: list[str]) -> bool:
        return len(columns) > 1 and plain_name(cells[0]) == names[0] and list(map(plain_name, cells)) == names

    below = ((line, cells) for line, cells in records if line > header.line and not is_header(cells))
    for line, cells in _data(below, source, say):
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{source}:{line}: the header on line {header.line} names {width} columns, and this row"
                f" has {len(cells)}; {'fill it out or remove it' if len(cells) < width else hint}"
            )
        yield Row(f"{source}:{line}", {name: cells[index] for name, index in columns.items()})


def _data(records: Iterable[Record], source: str, say: Say) -> Iterator[Record]:
    summaries: list[Record] = []
    totals: list[Record] = []
    for position, (line, cells) in enumerate(records):
        if position == 0 and all(map(_UNIT.fullmatch, cells)):
            say(f"{source}:{line} is left out, as a row of units: {_quoted(cells)}.")
        elif _is_labelled(cells, _TOTAL):
            totals.append((line, cells))
        elif _is_labelled(cells, _SUMMARY) and position and len(summaries) < _MOST_SUMMARIES:
            summaries.append((line, cells))
        else:
            yield from summaries
            summaries.clear()
            yield line, cells
    if left_out := sorted(totals + summaries):
        (line, cells), more = left_out[0], len(left_out) - 1
        others = f", with {more} more" if more else ""
        say(f"{source}:{line} is left out{others}, as a row of totals: {_quoted(cells)}.")


def _is_labelled(cells: list[str], label: re.Pattern[str]) -> bool:
    """Its first cell that holds anything is that label, and the others are figures."""
    filled = filter(None, cells)
    return bool(label.fullmatch(next(filled))) and all(map(_FIGURE.fullmatch, filled))


def _quoted(cells: list[str]) -> str:
    return repr(", ".join(filter(None, cells))[:60])
