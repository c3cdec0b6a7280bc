"""The keys that a short form stands for, so that one of them can be changed alone."""

import re
from typing import Any

from testbed.spec.base import Location

# Where a single word may stand, and the keys that it gives.
_WORDS = {
    r"sites/[^/]+/hardware": ("preset",),
    r"services/[^/]+/build": ("context",),
    r"(links|timeline)(/[^/]+)?/trace": ("down", "up"),
    r"(links|timeline)(/[^/]+)?/radio": ("kind",),
    r"card/(context|oversight)": ("description",),
    r"reference|load(/\d+)?/arrivals": (),
}
_PAIRS = r"services/[^/]+/(environment|sysctls|build/args)"
_NAMES = r"services/[^/]+/(depends_on|networks)"
_LISTS = r"load|timeline|setup|prepare|load(/\d+)?/(bursts|perturb|fallback|declined)"


def _is_at(pattern: str, location: Location) -> bool:
    return re.fullmatch(f"(severe/)?({pattern})", "/".join(map(str, location))) is not None


def long_form(value: Any, location: Location) -> Any:
    """`value` as keys and values, if it is a short form. Anything else comes back as it is."""
    if isinstance(value, str | bool):
        found = (dict.fromkeys(keys, value) for at, keys in _WORDS.items() if _is_at(at, location))
        return next(found, value)
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        if _is_at(_PAIRS, location):
            pairs = (item.partition("=") for item in value)
            return {name: text if equals else None for name, equals, text in pairs}
        if _is_at(_NAMES, location):
            return {name: {} for name in value}
    return value


def is_lone_entry(value: Any, location: Location, name: str) -> bool:
    """Whether `name` is the position or the name of an entry that was written without its list."""
    return isinstance(value, dict) and _is_at(_LISTS, location) and name in ("0", value.get("name"))
