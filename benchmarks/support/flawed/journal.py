"""A file of JSON lines in `DATA`, synced before any write returns. Its user does the locking."""

import json
import os
from contextlib import suppress
from pathlib import Path

from wire import Message


class Journal:
    def __init__(self, name: str) -> None:
        self._path = Path(os.environ["DATA"], name)
        self._path.touch()
        self._sync_folder()

    def read(self) -> list[Message]:
        entries = []
        for line in self._path.read_bytes().splitlines():
            with suppress(ValueError):
                entries.append(json.loads(line))
        return entries

    def append(self, entry: Message) -> None:
        self._write(self._path, "a", entry)

    def replace(self, entry: Message) -> None:
        draft = self._path.with_suffix(".new")
        self._write(draft, "w", entry)
        draft.replace(self._path)
        self._sync_folder()

    def _write(self, path: Path, mode: str, entry: Message) -> None:
        with path.open(mode) as file:
            file.write("\n" + json.dumps(entry))  # The leading break ends any torn line.
            file.flush()
            os.fsync(file.fileno())

    def _sync_folder(self) -> None:
        folder = os.open(self._path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
