"""Reads JSON as `json.loads` does, but faster. Parsing is much of the time that scoring takes."""

import json
from typing import Any

from pydantic_core import from_json


def parse_json(text: str | bytes) -> Any:
    try:
        return from_json(text, cache_strings="keys")
    except (ValueError, TypeError):  # It also refuses deep nesting, and half of a surrogate pair.
        return json.loads(text)
