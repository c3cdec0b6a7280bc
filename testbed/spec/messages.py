"""Turns pydantic's errors into a place and plain words."""

import re
from difflib import get_close_matches

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from testbed.spec.base import Problem
from testbed.spec.suggest import unknown

_WRONG_TYPE = {
    "model_type": "keys and values",
    "model_attributes_type": "keys and values",
    "dict_type": "keys and values",
    "list_type": "a list",
    "tuple_type": "a list",
    "string_type": "text",
}


def problems_of(error: ValidationError) -> list[Problem]:
    return [_problem(details) for details in error.errors()]


def _problem(details: ErrorDetails) -> Problem:
    location, kind, context = details["loc"], details["type"], details.get("ctx", {})
    cause = context.get("error")
    if isinstance(cause, Exception):
        return Problem(str(cause), *location, *getattr(cause, "location", ()))
    if kind == "missing":
        return Problem(f"the key {location[-1]!r} is missing", *location)
    if kind == "literal_error":
        choices = re.findall(r"'([^']*)'", context["expected"]) or [context["expected"]]
        return Problem(unknown("value", details["input"], choices), *location)
    if kind == "union_tag_invalid":
        key = context["discriminator"].strip("'")
        choices = re.findall(r"'([^']*)'", context["expected_tags"])
        return Problem(unknown(key, context["tag"], choices), *location, key)
    if kind == "union_tag_not_found":
        key = context["discriminator"].strip("'")
        # Closer than for other suggestions, since the entry's valid keys are among the words.
        mistyped = [word for word in details["input"] if get_close_matches(word.lower(), [key], cutoff=0.7)]
        if mistyped:
            return Problem(unknown("key", mistyped[0], [key]), *location, mistyped[0])
        return Problem(f"the key {key!r} is missing", *location)
    if kind == "string_pattern_mismatch" and context["pattern"].startswith("^[A-Za-z0-9]"):
        return Problem("a name is up to 63 letters, digits, dots, dashes and underscores", *location)
    if kind in _WRONG_TYPE:
        return Problem(f"expected {_WRONG_TYPE[kind]}, not {str(details['input'])[:60]!r}", *location)
    return Problem(details["msg"].replace("Input should", "must"), *location)
