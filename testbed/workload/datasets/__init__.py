"""Reads a dataset into rows. Each format is a module that yields them."""

from collections.abc import Collection, Mapping
from itertools import islice
from pathlib import Path

from testbed.errors import InputError
from testbed.spec.document import read_text
from testbed.workload.datasets.columns import names_used, with_columns
from testbed.workload.datasets.folders import read_folder
from testbed.workload.datasets.json_rows import read_json
from testbed.workload.datasets.rows import Row, normalised
from testbed.workload.datasets.table import read_table

LARGEST_DATASET = 64 * 2**20
MOST_ROWS = 200_000


def read_dataset(
    path: Path,
    wanted: Collection[str] = (),
    columns: Mapping[str, str] = {},
    sends_files: bool = False,
    keep_case: bool = False,
) -> list[Row]:
    """`wanted` names the fields that the load uses, by which a table's header is told from its title."""
    suffix = path.suffix.lower()
    if path.is_dir():
        found = read_folder(path)
    elif suffix in (".csv", ".tsv"):
        found = read_table(
            read_text(path, LARGEST_DATASET), path, [*wanted, *names_used(columns, sends_files)], keep_case
        )
    elif suffix in (".jsonl", ".ndjson", ".json"):
        found = read_json(read_text(path, LARGEST_DATASET), path)
    else:
        raise InputError(f"{path}: a dataset is a folder or a file; save it as .jsonl, .json, .csv or .tsv")
    if columns or sends_files:
        found = (with_columns(row, columns, sends_files) for row in found)
    rows = [normalised(row) for row in islice(found, MOST_ROWS + 1)]
    if len(rows) > MOST_ROWS:
        raise InputError(f"{path}: more than the limit of {MOST_ROWS:,} rows")
    if not rows:
        raise InputError(f"{path}: has no rows")
    return rows
