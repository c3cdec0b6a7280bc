"""Reads a dataset into rows. Each format is a module that yields them."""

from collections.abc import Collection
from itertools import islice
from pathlib import Path

from testbed.errors import InputError
from testbed.load.datasets.json_rows import read_json
from testbed.load.datasets.rows import Row, normalised
from testbed.load.datasets.table import read_table
from testbed.scenario.document import read_text

LARGEST_DATASET = 64 * 2**20
MOST_ROWS = 200_000


def read_dataset(path: Path, wanted: Collection[str] = ()) -> list[Row]:
    """`wanted` names the fields that the load uses, by which a table's header is told from its title."""
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        found = read_table(read_text(path, LARGEST_DATASET), path, wanted)
    elif suffix in (".jsonl", ".ndjson", ".json"):
        found = read_json(read_text(path, LARGEST_DATASET), path)
    else:
        raise InputError(f"{path}: a dataset is a .jsonl, .json, .csv or .tsv file; save it as one of those")
    rows = [normalised(row) for row in islice(found, MOST_ROWS + 1)]
    if len(rows) > MOST_ROWS:
        raise InputError(f"{path}: more than the limit of {MOST_ROWS:,} rows")
    if not rows:
        raise InputError(f"{path}: has no rows")
    return rows
