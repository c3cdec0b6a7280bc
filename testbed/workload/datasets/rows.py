"""A dataset's row, whatever its format."""

import json
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from testbed.errors import InputError
from testbed.spec.document import DEEPEST_NESTING
from testbed.spec.fields import plain_name as plain_name
from testbed.workload.workload import Fields

KNOWN_FIELDS = ("input", "expected")
SURROGATE = re.compile("[\ud800-\udfff]")
Say = Callable[[str], None]  # Takes a note for the user on how a file was read.


def say_nothing(_: str) -> None:
    pass


class Row(NamedTuple):
    place: str  # The file and line, for messages.
    fields: Fields


def normalised(row: Row) -> Row:
    """Makes `expected` text or a list of texts, and leaves it out where it is null."""
    fields: Fields = {}
    try:
        for key, value in _portable(row.fields, 0).items():
            name = plain_name(key) if plain_name(key) in KNOWN_FIELDS else key
            if name in fields:
                raise ValueError(f"the field {name!r} is given twice")
            fields[name] = value
        if fields.get("expected") is None:
            fields.pop("expected", None)
        else:
            fields["expected"] = _expected(fields["expected"])
    except ValueError as error:
        raise InputError(f"{row.place}: {error}") from error
    return Row(row.place, fields)


def _portable(value: Any, depth: int) -> Any:
    """A value that standard JSON can carry. Python's own writer leaves NaN for a missing one."""
    if depth > DEEPEST_NESTING:
        raise ValueError(f"nested deeper than {DEEPEST_NESTING} levels")
    if isinstance(value, str) and SURROGATE.search(value):
        raise ValueError("holds half of a \\u surrogate pair, which is not text")
    if isinstance(value, dict):
        return {_portable(key, depth): _portable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_portable(item, depth + 1) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _expected(value: object) -> str | list[str]:
    if isinstance(value, list):
        return list(dict.fromkeys(filter(None, map(_answer, value))))
    return _answer(value)


def _answer(value: object) -> str:
    if isinstance(value, dict | list):
        raise ValueError("`expected` must be text or a list of texts")
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value)
