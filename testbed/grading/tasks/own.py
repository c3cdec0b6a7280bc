"""The user's own scorer: `file.py:function`."""

import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, SupportsFloat

from testbed.errors import InputError
from testbed.history.causes import kind_and_line

CORRECT = ">= 50%"


class ScorerFailed(Exception):
    """The user's function raised, or gave something that is not a score."""


class OwnScorer:
    def __init__(self, name: str) -> None:
        file, _, function = name.rpartition(":")
        self._path = Path(file)
        self._title = f"{self._path.name}:{function}"
        if not self._path.is_file():
            raise InputError(
                f"the scorer {file} is gone, and this run cannot be scored without it; put it back"
            )
        found = getattr(_module(self._path, self._path.stat().st_mtime_ns), function, None)
        if not callable(found):
            raise InputError(f"{file} has no function `{function}`")
        self._function: Callable[..., object] = found
        self.wants_row = "row" in inspect.signature(found).parameters
        try:
            inspect.signature(found).bind("", "", **self._more({}))
        except TypeError as error:
            raise InputError(f"{name} must take (answer, expected) or (answer, expected, row)") from error

    def _more(self, row: Mapping[str, Any]) -> dict[str, Any]:
        return {"row": dict(row)} if self.wants_row else {}

    def __call__(self, answer: str, expected: str, row: Mapping[str, Any]) -> float:
        try:
            with redirect_stdout(sys.stderr):  # Its prints must not spoil `--json`.
                given = self._function(answer, expected, **self._more(row))
            score = float(given) if isinstance(given, SupportsFloat) else None
        except (Exception, SystemExit) as error:
            raise ScorerFailed(f"{self._title} raised {kind_and_line(error, str(self._path))}") from error
        if score is None or not 0 <= score <= 1:
            kind = type(given).__name__
            raise ScorerFailed(f"{self._title} returned a value ({kind}) that is no number from 0 to 1")
        return score


@cache
def _module(path: Path, modified: int) -> ModuleType:
    module = ModuleType(f"testbed_scorer_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # Dataclasses look their module up.
    sys.path.append(str(path.parent))  # Last, so that the files beside it hide no library.
    try:
        with redirect_stdout(sys.stderr):
            exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        why = f"{kind_and_line(error, str(path))}: {str(error)[:300]}"
        raise InputError(f"the scorer {path} cannot be loaded: {why}") from error
    return module
