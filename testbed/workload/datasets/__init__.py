"""Reads a dataset into rows. Each format is a module that yields them."""

from collections.abc import Collection, Iterator, Mapping
from io import StringIO
from itertools import islice
from pathlib import Path

from testbed.errors import InputError
from testbed.spec.document import read_text
from testbed.workload.datasets.columns import names_used, with_columns
from testbed.workload.datasets.folders import read_folder
from testbed.workload.datasets.json_rows import read_json
from testbed.workload.datasets.parquet import sample_parquet
from testbed.workload.datasets.rows import Row, Say, normalised, say_nothing
from testbed.workload.datasets.table import read_table
from testbed.workload.datasets.workbook import read_workbook

LARGEST_DATASET = 64 * 2**20
MOST_ROWS = 200_000


def read_dataset(
    path: Path,
    wanted: Collection[str] = (),
    columns: Mapping[str, str] = {},
    sends_files: bool = False,
    say: Say = say_nothing,
) -> list[Row]:
    """`wanted` names the fields that the load uses, by which a table's header is told from its title."""
    found = _rows_of(path, [*wanted, *names_used(columns, sends_files)], say)
    if columns or sends_files:
        found = (with_columns(row, columns, sends_files) for row in found)
    rows = [normalised(row) for row in islice(found, MOST_ROWS + 1)]
    if len(rows) > MOST_ROWS:
        raise InputError(f"{path}: more than the limit of {MOST_ROWS:,} rows")
    if not rows:
        raise InputError(f"{path}: has no rows")
    return rows


def _rows_of(path: Path, wanted: Collection[str], say: Say) -> Iterator[Row]:
    if path.is_dir():
        return read_folder(path)
    match path.suffix.lower():
        case ".csv" | ".tsv":
            return read_table(StringIO(read_text(path, LARGEST_DATASET), newline=None), path, wanted, say)
        case ".jsonl" | ".ndjson" | ".json":
            return read_json(read_text(path, LARGEST_DATASET), path)
        case ".xlsx" | ".xlsm":
            return read_workbook(path, wanted, say, keep_case=False)
        case ".parquet":
            return sample_parquet(path, say)
    kinds = ".jsonl, .json, .csv, .tsv, .xlsx or .parquet"
    raise InputError(f"{path}: a dataset is a folder or a file; save it as {kinds}")
