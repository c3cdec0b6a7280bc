"""Keeps perturbed files between runs, by the content that they were made from."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from testbed.errors import RigError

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
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "testbed", "perturbed").absolute()
    key = json.dumps([_VERSION, digest(source), source.name, recipe])
    folder = root / hashlib.sha256(key.encode()).hexdigest()[:32]
    if found := next(folder.glob("*"), None):
        return found
    content, suffix = make()
    path = folder / (source.stem + suffix)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root) as scratch:  # Another run must never see half of it.
            Path(scratch, path.name).write_bytes(content)
            Path(scratch, path.name).replace(path)
    except OSError as error:
        raise RigError(f"cannot write to {root}: {error.strerror}; XDG_CACHE_HOME moves it") from error
    return path
