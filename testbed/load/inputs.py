"""The rows that a load plays."""

from collections.abc import Collection
from pathlib import Path

from testbed.load.datasets import read_dataset
from testbed.load.datasets.rows import Row
from testbed.scenario.judging import Judging


def rows_to_play(load: Judging, seed: int, fields: Collection[str], files: Collection[str]) -> list[Row]:
    """`fields` are those that the request uses. Each of `files` comes back as an absolute path to send."""
    return read_dataset(Path(str(load.dataset)), fields)
