"""The files that requests carry."""

import mimetypes
from collections.abc import Iterable
from pathlib import Path, PurePath

from testbed.errors import InputError
from testbed.spec.quantities import format_size

LARGEST_FILE = 64 * 2**20
MOST_BYTES = 2**30  # For one load. A generator holds them all, so that no request waits for a disk.

# Python's own table and not the host's, so that every machine sends the same bytes.
_MEDIA_TYPES = mimetypes.MimeTypes().types_map[True] | {
    ".flac": "audio/flac",
    ".m4a": "audio/mp4",
    ".md": "text/markdown",
    ".ogg": "audio/ogg",
    ".opus": "audio/ogg",
    ".wav": "audio/wav",
    ".webp": "image/webp",
}


def media_type(path: str) -> str:
    return _MEDIA_TYPES.get(PurePath(path).suffix.lower(), "application/octet-stream")


def check_sizes(paths: Iterable[str], owner: str) -> None:
    total = 0
    for path in paths:
        try:
            with open(path, "rb") as file:
                size = file.seek(0, 2)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        if size > LARGEST_FILE:
            raise InputError(f"{path}: above the limit of {format_size(LARGEST_FILE)} for a file to send")
        total += size
    if total > MOST_BYTES:
        raise InputError(
            f"{owner}: its files come to {format_size(total)}, above the limit of {format_size(MOST_BYTES)};"
            " use fewer rows or shorten the run"
        )


def read_files(paths: Iterable[str]) -> dict[str, bytes]:
    return {path: Path(path).read_bytes() for path in set(paths)}
