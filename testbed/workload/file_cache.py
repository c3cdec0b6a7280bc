"""Files that are made for requests to send, kept between runs."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from testbed.errors import RigError


def kept(kind: str, digest: str, stem: str, make: Callable[[], tuple[bytes, str]]) -> Path:
    """`make` gives the content and its suffix. Uploads carry the name, so each file has a folder."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "testbed", kind).absolute()
    folder = root / digest[:32]
    if found := next(folder.glob("*"), None):
        return found
    content, suffix = make()
    path = folder / (stem + suffix)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root) as scratch:  # Another run must never see half of it.
            Path(scratch, path.name).write_bytes(content)
            Path(scratch, path.name).replace(path)
    except OSError as error:
        raise RigError(f"cannot write to {root}: {error.strerror}; XDG_CACHE_HOME moves it") from error
    return path
