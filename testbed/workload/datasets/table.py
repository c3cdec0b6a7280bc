"""CSV and TSV, as spreadsheets save them."""

import csv
from collections.abc import Collection, Iterator
from contextlib import suppress
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from testbed.errors import InputError
from testbed.workload.datasets.rows import KNOWN_FIELDS, Row, plain_name

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 20  # Rows, blank ones aside.
_LONGEST_CELL = 2**20


class _Header(NamedTuple):
    delimiter: str
    line: int
    names: list[str]
    as_typed: list[str]


def read_table(text: str, path: Path, wanted: Collection[str], keep_case: bool = False) -> Iterator[Row]:
    csv.field_size_limit(_LONGEST_CELL)
    header = _find_header(text, path, {plain_name(name) for name in (*KNOWN_FIELDS, *wanted)})
    if header is None:
        return
    columns = {name: index for index, name in enumerate(header.names) if name}
    for index, name in enumerate(header.names):
        if name and columns[name] != index:
            raise InputError(f"{path}:{header.line}: the column {name!r} is given twice")
    if keep_case:
        columns = {header.as_typed[index]: index for index in columns.values()}
    width = max(columns.values()) + 1
    for line, cells in _records(text, header.delimiter, path, strict=True):
        if line <= header.line or (len(columns) > 1 and [plain_name(c) for c in cells] == header.names):
            continue
        if len(cells) < width or any(cells[width:]):
            hint = f"put quotes around a cell that holds {header.delimiter!r}"
            raise InputError(
                f"{path}:{line}: the header on line {header.line} names {width} columns, and this row"
                f" has {len(cells)}; {'fill it out or remove it' if len(cells) < width else hint}"
            )
        yield Row(f"{path}:{line}", {name: cells[index] for name, index in columns.items()})


def _find_header(text: str, path: Path, known: set[str]) -> _Header | None:
    """The first row that names the most known fields, under the delimiter that splits it best."""
    candidates = []
    for delimiter in ("\t" if path.suffix.lower() == ".tsv" else "") + _DELIMITERS:
        with suppress(InputError):  # Under the right delimiter, reading the rows reports it.
            for line, cells in islice(_records(text, delimiter, path, strict=False), _HEADER_WITHIN):
                candidates.append(_Header(delimiter, line, [plain_name(cell) for cell in cells], cells))

    def fit(header: _Header) -> tuple[int, int, int]:
        return len(known.intersection(header.names)), -header.line, sum(map(bool, header.names))

    return max(candidates, key=fit, default=None)


def _records(text: str, delimiter: str, path: Path, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line on which it starts."""
    # Common Voice quotes nothing, and many of its sentences start with a quotation mark.
    quote = None if text.startswith("client_id\tpath\t") else '"'
    lines = StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}:{line}: not valid CSV ({error}); a cell that starts with a quote must end with one,"
            " and a quote inside it is doubled"
        ) from error
