"""Parquet, as Hugging Face and pandas write it."""

import hashlib
import json
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from random import Random
from typing import Any

from testbed.errors import InputError
from testbed.extras import require
from testbed.workload.datasets.rows import Row, Say
from testbed.workload.file_cache import kept
from testbed.workload.workload import Fields

MOST_ROWS = 5_000_000
LARGEST_UNPACKED = 8 * 2**30
SAMPLE_ROWS, _SAMPLE_BYTES = 20_000, 256 * 2**20
_BATCH_ROWS, _BATCH_BYTES = 4096, 2**20
_SUFFIXES = {b"RIFF": ".wav", b"fLaC": ".flac", b"OggS": ".ogg", b"\x89PNG": ".png", b"\xff\xd8\xff": ".jpg"}


def sample_parquet(path: Path, say: Say) -> Iterator[Row]:
    """Of a large file, a row from each of many equal stretches: the same rows in every run."""
    with _opened(path) as (file, row_size):
        total = file.metadata.num_rows
        count = min(total, SAMPLE_ROWS, max(1, _SAMPLE_BYTES // row_size))
        if count < total:
            say(f"The rows of {path} are drawn from an even sample: {count:,} of its {total:,}.")
        bounds, chance = [total * number // count for number in range(count)], Random(0)
        stretches = zip(bounds, [*bounds[1:], total], strict=False)
        positions = [start + int(chance.random() * (end - start)) for start, end in stretches]
        classes = _class_names(file)
        for place, fields in _rows(file, row_size, positions, path):
            fields = {name: _plain(value) for name, value in fields.items()}
            yield Row(place, fields | _named_classes(fields, classes))


def read_parquet(path: Path) -> Iterator[Row]:
    with _opened(path) as (file, row_size):
        yield from _rows(file, row_size, range(file.metadata.num_rows), path)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, int]]:
    """The file, and the bytes of an average row."""
    require("pyarrow", "reading Parquet")
    import pyarrow
    import pyarrow.parquet

    try:
        # With a buffer it reads a page at a time, where it would read whole columns.
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            about = file.metadata
            size = sum(about.row_group(number).total_byte_size for number in range(about.num_row_groups))
            if about.num_rows > MOST_ROWS or size > LARGEST_UNPACKED:
                limit = f"{MOST_ROWS:,} rows and {LARGEST_UNPACKED // 2**30} GB unpacked"
                raise InputError(f"{path}: larger than the limit of {limit}")
            yield file, size // max(1, about.num_rows) + 1
    except (pyarrow.ArrowException, OSError, OverflowError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: cannot be read as Parquet: {error}") from error


def _rows(file: Any, row_size: int, positions: Sequence[int], path: Path) -> Iterator[Row]:
    start, batch_size = 0, max(1, min(_BATCH_ROWS, _BATCH_BYTES // row_size))
    for batch in file.iter_batches(batch_size, use_threads=False):
        chosen = positions[bisect_left(positions, start) : bisect_left(positions, start + len(batch))]
        if 0 < len(chosen) < len(batch):
            found = [batch.slice(position - start, 1).to_pylist()[0] for position in chosen]
        else:
            found = batch.to_pylist() if chosen else []
        for position, fields in zip(chosen, found, strict=True):
            yield Row(f"{path}: row {position + 1}", fields)
        start += len(batch)


def _class_names(file: Any) -> dict[str, list[str]]:
    """Hugging Face stores a label as a number, and its names in the file's own notes."""
    try:
        features = json.loads(file.schema_arrow.metadata[b"huggingface"])["info"]["features"]
        return {name: kind["names"] for name, kind in features.items() if "names" in kind}
    except (TypeError, KeyError, ValueError, AttributeError):
        return {}


def _named_classes(fields: Fields, classes: dict[str, list[str]]) -> Fields:
    """-1 is a row with no label."""
    return {
        name: names[fields[name]] if 0 <= fields[name] < len(names) else None
        for name, names in classes.items()
        if isinstance(fields.get(name), int)
    }


def _plain(value: Any) -> Any:
    """A value that JSON can carry. A clip or an image becomes the path of a file."""
    if isinstance(value, dict) and value.keys() == {"bytes", "path"}:
        return _as_file(value["bytes"], value["path"] or "") if value["bytes"] else value["path"]
    if isinstance(value, bytes):
        return _as_file(value, "")
    if isinstance(value, dict):
        return {name: _plain(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _as_file(content: bytes, named: str) -> str:
    name = PureWindowsPath(named.replace("\0", ""))
    suffix = next((each for start, each in _SUFFIXES.items() if content.startswith(start)), name.suffix[:9])
    suffix = ".webp" if content[8:12] == b"WEBP" else suffix
    key = hashlib.sha256(content).hexdigest()
    return str(kept("unpacked", key, name.stem.strip(".")[:60] or "file", lambda: (content, suffix)))
