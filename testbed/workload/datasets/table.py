"""CSV and TSV, as spreadsheets save them."""

import csv
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from testbed.errors import InputError
from testbed.workload.datasets.lines import suffix_of
from testbed.workload.datasets.rows import Row, Say, say_nothing
from testbed.workload.datasets.sheet import HEADER_WITHIN, Record, best_header, rows_under

_DELIMITERS = ",;\t|"
_LINES_TO_FIND_A_HEADER = 1000
_LONGEST_CELL = 2**20


def read_table(
    lines: Iterable[str], path: Path, wanted: Collection[str], say: Say = say_nothing, keep_case: bool = False
) -> Iterator[Row]:
    """The delimiter is the one under which the header fits best."""
    csv.field_size_limit(_LONGEST_CELL)
    lines = iter(lines)
    start = list(islice(lines, _LINES_TO_FIND_A_HEADER))
    # Common Voice quotes nothing, and many of its sentences start with a quotation mark.
    quote = None if start and start[0].startswith("client_id\tpath\t") else '"'
    headers = {}
    for delimiter in ("\t" if suffix_of(path) == ".tsv" else "") + _DELIMITERS:
        first: list[Record] = []
        with suppress(InputError):  # Under the right delimiter, reading the rows reports it.
            first.extend(islice(_records(start, delimiter, quote, path, strict=False), HEADER_WITHIN))
        if header := best_header(first, wanted):
            headers[delimiter] = header
    if headers:
        delimiter = max(headers, key=lambda each: headers[each].fit)
        records = _records(chain(start, lines), delimiter, quote, path, strict=True)
        hint = f"put quotes around a cell that holds {delimiter!r}"
        yield from rows_under(headers[delimiter], records, str(path), say, keep_case=keep_case, hint=hint)


def _records(
    lines: Iterable[str], delimiter: str, quote: str | None, path: Path, strict: bool
) -> Iterator[Record]:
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
