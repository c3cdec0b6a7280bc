"""`log.jsonl`: what a recorder saw, and the data that it may have used. Each line is synced to the disk."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from testbed.errors import InputError, RigError

LOG = "log.jsonl"
_OPENING = b'{"format":1,"stretch":'
Way = Literal["down", "up"]


class Silence(NamedTuple):
    """A long wait between two replies."""

    began: float
    ended: float
    sent: float  # The request whose reply ended it.
    endpoint_restarted: bool


class Capacity(NamedTuple):
    """The link carried so many bits in so long, while it had more waiting."""

    at: float
    way: Way
    bits: Annotated[int, Field(gt=0)]
    seconds: Annotated[float, Field(gt=0)]


class Entry(BaseModel):
    """A few seconds. A stretch is a time of unbroken recording, and times count from its start."""

    model_config = ConfigDict(allow_inf_nan=False)

    format: Literal[1] = 1
    stretch: Annotated[int, Field(ge=0)]
    date: str = ""  # By the site's clock, which nothing relies on.
    target: str  # A hash of the endpoint's name and key.
    address: str
    has_answered: bool  # That target, now or earlier. Until then, silence may only mean a wrong key.
    every: Annotated[float, Field(gt=0)]  # Between pings.
    t: Annotated[float, Field(ge=0)] = 0
    spent: int  # No more bytes are used, in all stretches together, until another line is written.
    heard: float | None = None  # The last reply.
    round_trips: list[
        tuple[float, float | None]
    ] = []  # When each ping left, and how long it took, if it did.
    capacities: list[Capacity] = []
    silences: list[Silence] = []


def read_journal(folder: Path) -> Iterator[Entry]:
    """A line that a power cut tore is left out. Nothing was spent on its strength."""
    path = folder / LOG
    try:
        with path.open("rb") as file:
            for line in file:
                try:
                    yield Entry.model_validate_json(line)
                except ValidationError as error:
                    start = line.partition(b"\0")[0].strip()[: len(_OPENING)]
                    if file.tell() == len(line) and not _OPENING.startswith(start):
                        raise InputError(
                            f"{path} is not the log of a recording that this version made"
                        ) from error
    except OSError as error:
        raise InputError(f"{folder} holds no recording: {LOG}: {error.strerror}") from error


class Journal:
    def __init__(self, folder: Path) -> None:
        self._path = folder / LOG
        self._file = self._path.open("ab")
        if self._file.tell():
            self._file.write(b"\n")  # After a torn line.
        with suppress(OSError):  # Windows cannot open a folder, and need not.
            for made in (folder, folder.parent):
                descriptor = os.open(made, os.O_RDONLY)
                os.fsync(descriptor)
                os.close(descriptor)

    def write(self, entry: Entry) -> None:
        try:
            self._file.write(entry.model_dump_json().encode() + b"\n")
            self._file.flush()
            os.fsync(self._file.fileno())
        except OSError as error:
            raise RigError(f"cannot write {self._path}: {error.strerror}") from error

    def close(self) -> None:
        with suppress(OSError):  # `write` has said so.
            self._file.close()
