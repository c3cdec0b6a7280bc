"""An Excel workbook, with each cell as the text that its user sees."""

import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

from testbed.errors import InputError
from testbed.extras import require
from testbed.workload.datasets.rows import Row, Say
from testbed.workload.datasets.sheet import HEADER_WITHIN, Record, best_header, rows_under

LARGEST_UNPACKED = 32 * 2**20
_LITERAL = re.compile(r'"([^"]*)"|\\(.)')  # In a number's format, as in 0" mg".


def read_workbook(path: Path, wanted: Collection[str], say: Say, keep_case: bool) -> Iterator[Row]:
    """Reads the first visible sheet of those whose header names the most wanted fields."""
    values, formulas = _load(path)
    sheets = {sheet.title: sheet for sheet in values.worksheets if sheet.sheet_state == "visible"}
    headers = {}
    for title, sheet in sheets.items():
        if header := best_header(islice(_records(sheet), HEADER_WITHIN), wanted):
            headers[title] = header
    if not headers:
        return
    title = max(headers, key=lambda each: headers[each].known)
    if others := [each for each in headers if each != title and headers[each].known == headers[title].known]:
        say(f"Only the sheet {title!r} of {path} is read, and not {', '.join(map(repr, others))}.")
    source = f"{path}[{title}]"
    _check_cells(sheets[title], formulas[title], source)
    hint = "give each column a name"
    yield from rows_under(
        headers[title], _records(sheets[title]), source, say, keep_case=keep_case, hint=hint
    )


def _load(path: Path) -> tuple[Any, Any]:
    """The book with each formula's saved value, and with the formula itself."""
    require("openpyxl", "reading an Excel workbook")
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(part.file_size for part in archive.infolist() if part.filename.endswith(".xml"))
        if size <= LARGEST_UNPACKED:
            with warnings.catch_warnings(action="ignore"):  # Of styles and extensions that it drops.
                return load_workbook(path, data_only=True), load_workbook(path)
    except Exception as error:  # A damaged part raises whatever its parser does.
        raise InputError(f"{path}: not an Excel workbook, or one with a password ({error})") from error
    raise InputError(f"{path}: unpacks to over the limit of {LARGEST_UNPACKED // 2**20} MB; save it as CSV")


def _cells(sheet: Any) -> dict[tuple[int, int], Any]:
    """By row and column. Walking the sheet instead would make a cell of every gap, up to a stray style."""
    return {place: cell for place, cell in sheet._cells.items() if cell.value is not None}


def _check_cells(values: Any, formulas: Any, source: str) -> None:
    for place, written in _cells(formulas).items():
        cell = values.cell(*place)
        if cell.data_type == "e":
            raise InputError(f"{source}: the cell {cell.coordinate} holds the error {cell.value}")
        if written.data_type == "f" and cell.value is None and cell.data_type == "n":
            raise InputError(
                f"{source}: the formula in {cell.coordinate} has no saved value; open and save the workbook"
            )


def _records(sheet: Any) -> Iterator[Record]:
    texts = {place: text for place, cell in _cells(sheet).items() if (text := _text(cell))}
    rows = sorted({row for row, _ in texts})
    width = max((column for _, column in texts), default=0)
    for merged in sheet.merged_cells.ranges:  # One answer, merged beside several questions, is each one's.
        if shared := texts.get((merged.min_row, merged.min_col)):
            texts |= {(row, merged.min_col): shared for row in range(merged.min_row, merged.max_row + 1)}
    for row in rows:
        yield row, [texts.get((row, column), "") for column in range(1, width + 1)]


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, cell.number_format.partition(";")[0])
    if isinstance(value, datetime) and value.time() == time() and "h" not in cell.number_format.lower():
        return str(value.date())
    return str(value).strip()


def _number(value: float, form: str) -> str:
    """With the percent sign, leading zeros, decimals and unit that its format shows."""
    digits = _LITERAL.sub("", form)
    sign = "%" if "%" in digits else ""
    text = f"{value * (100 if sign else 1):.15g}"
    if fixed := re.fullmatch(r"[#,]*(0+)(?:\.(0+))?%?", digits):
        decimals = len(fixed[2] or "")
        text = f"{float(text):0{len(fixed[1]) + decimals + bool(decimals)}.{decimals}f}"
    before = after = ""
    for literal in _LITERAL.finditer(form):
        if re.search("[0#]|General", _LITERAL.sub("", form[: literal.start()])):
            after += literal[1] or literal[2] or ""
        else:
            before += literal[1] or literal[2] or ""
    return f"{before}{text}{sign}{after}".strip()
