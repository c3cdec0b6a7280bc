"""The folder that holds a series of runs."""

import re
from datetime import datetime
from itertools import count
from pathlib import Path

from testbed.errors import InputError


def slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", text).strip("-")[:60]


def series_folder(out: Path | None, name: str) -> Path:
    """`out`, made if need be, or a new folder in runs/."""
    stem = f"{slug(name)}-{datetime.now():%Y%m%d-%H%M%S}"
    for number in count(1):
        path = out or Path("runs", stem if number == 1 else f"{stem}-{number}")
        try:
            path.mkdir(parents=True, exist_ok=out is not None)
            break
        except OSError as error:
            if out is not None or not path.is_dir():
                raise InputError(f"cannot make the folder {path}: {error.strerror}") from error
    return path
