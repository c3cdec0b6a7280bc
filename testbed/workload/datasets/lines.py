"""A text file line by line, so that its size does not matter."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from testbed.errors import InputError
from testbed.workload.datasets.rows import SURROGATE

MOST_LINES = 5_000_000
LARGEST_FILE = 2 * 2**30
_LONGEST_LINE = 2**24


def suffix_of(path: Path) -> str:
    """That of what it holds, if it is compressed."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def lines_of(path: Path) -> Iterator[str]:
    _check_size(path)
    with _opened(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(iter(partial(file.readline, _LONGEST_LINE), ""), 1):
            if len(line) == _LONGEST_LINE:
                raise InputError(f"{path}:{number}: longer than the limit of {_LONGEST_LINE // 2**20} MB")
            if not line.isascii() and SURROGATE.search(line):
                raise InputError(f"{path}:{number}: not UTF-8 text; save it as UTF-8")
            yield line


def _check_size(path: Path) -> None:
    """Counting is far quicker than parsing, so a file that is too long is refused first."""
    size = lines = 0
    with _opened(path, "rb") as file:
        for block in iter(partial(file.read, 2**20), b""):
            size, lines = size + len(block), lines + block.count(b"\n")
            if lines > MOST_LINES or max(size, path.stat().st_size) > LARGEST_FILE:
                limit = f"{MOST_LINES:,} lines and {LARGEST_FILE // 2**30} GB"
                raise InputError(f"{path}: larger than the limit of {limit}; cut it to the hours that matter")


@contextmanager
def _opened(path: Path, mode: str, **options: Any) -> Iterator[IO[Any]]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, mode, **options) as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
