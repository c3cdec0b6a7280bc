"""Errors that assign responsibility, and the exit codes that they become."""

from enum import IntEnum
from pathlib import Path


class ExitCode(IntEnum):
    PASS = 0
    FAIL = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    BROKEN = 4
    INTERRUPTED = 130


class InputError(Exception):
    """The user's scenario, data or command line is wrong. The message names the cause."""


class RigError(Exception):
    """The testbed or its host failed. This never counts against the user's system."""


class StartError(Exception):
    """The user's system could not start within the profile's limits."""


def require_unused(out: Path | None, what: str) -> None:
    """Refuses an `--out` that is a file, or a folder with anything in it."""
    if out is not None and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists, and {what} is never overwritten; choose another --out")
