"""Datasets that are folders: LibriSpeech, a folder for each class, or loose files."""

import os
from collections.abc import Iterator
from pathlib import Path

from testbed.errors import InputError
from testbed.spec.document import read_text
from testbed.workload.datasets.media import medium_of
from testbed.workload.datasets.rows import Row

MOST_FILES = 500_000
_LARGEST_LIST = 16 * 2**20
_CLUTTER = (".", "__MACOSX")  # What file managers and archivers leave behind.


def files_under(folder: Path) -> list[Path]:
    """In an order that is the same on every system. Links to folders are followed."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}") from error

    found: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith(_CLUTTER))
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        found += [Path(parent, name) for name in sorted(names) if not name.startswith(_CLUTTER)]
        if len(found) > MOST_FILES:
            raise InputError(f"{folder}: holds more than the limit of {MOST_FILES:,} files")
    return found


def read_folder(folder: Path) -> Iterator[Row]:
    files = files_under(folder)
    if transcripts := [file for file in files if file.name.endswith(".trans.txt")]:
        return _librispeech(folder, transcripts)
    media = [file for file in files if medium_of(file)]
    if (folder / "clips").is_dir() and any(folder.glob("*.tsv")):
        raise InputError(f"{folder}: for Common Voice, name one of its .tsv files, such as test.tsv")
    if not media:
        raise InputError(f"{folder}: has no rows, as it holds no audio or image files")
    return _classes(folder, media)


def _classes(folder: Path, media: list[Path]) -> Iterator[Row]:
    """Files that lie beside the classes' folders have no label."""
    for file in media:
        parts = file.relative_to(folder).parts
        if len(parts) > 2:
            raise InputError(f"{file}: lies deeper than CLASS/FILE; name a folder further in")
        label = {"expected": parts[0], "label": parts[0]} if len(parts) == 2 else {}
        yield Row(str(file), {"input": "/".join(parts), **label})


def _librispeech(folder: Path, transcripts: list[Path]) -> Iterator[Row]:
    sexes = _sexes(folder)
    for path in transcripts:
        for number, line in enumerate(read_text(path, _LARGEST_LIST).splitlines(), start=1):
            if not line.strip():
                continue
            name, *text = line.split(maxsplit=1)
            clip = path.parent / f"{name}.flac"
            if not clip.exists() and clip.with_suffix(".wav").exists():
                clip = clip.with_suffix(".wav")
            speaker = name.partition("-")[0]
            fields = {"input": clip.relative_to(folder).as_posix(), "expected": "".join(text), "id": name}
            fields |= {"speaker": speaker} | ({"sex": sexes[speaker]} if speaker in sexes else {})
            yield Row(f"{path}:{number}", fields)


def _sexes(folder: Path) -> dict[str, str]:
    """SPEAKERS.TXT lies beside the splits, and users name either a split or the whole corpus."""
    for path in (folder / "SPEAKERS.TXT", folder.parent / "SPEAKERS.TXT"):
        if path.is_file():
            lines = [line.split("|") for line in read_text(path, _LARGEST_LIST).splitlines()]
            return {cells[0].strip(): cells[1].strip() for cells in lines if len(cells) > 1}
    return {}
