"""Keeps perturbed files between runs, by the content that they were made from."""

import hashlib
import json
from collections.abc import Callable
from functools import cache
from pathlib import Path

from testbed.workload.file_cache import kept

_VERSION = 1  # Raise it when a perturbation's output changes.


def digest(path: Path) -> str:
    status = path.stat()
    return _digest(path, status.st_mtime_ns, status.st_size)


@cache
def _digest(path: Path, modified: int, size: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cached(source: Path, recipe: object, make: Callable[[], tuple[bytes, str]]) -> Path:
    """`make` gives the content and its suffix. The file keeps the source's stem, which uploads carry."""
    key = json.dumps([_VERSION, digest(source), source.name, recipe])
    return kept("perturbed", hashlib.sha256(key.encode()).hexdigest(), source.stem, make)
