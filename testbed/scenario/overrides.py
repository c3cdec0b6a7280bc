"""Merging one part of a scenario over another, and `--set a.b=value`."""

from typing import Any

from testbed.errors import InputError
from testbed.scenario.short_forms import is_lone_entry, long_form
from testbed.spec.base import Location
from testbed.spec.document import Document, parse_document
from testbed.spec.numbers import NUMBER


def merged(base: Any, over: Any) -> Any:
    """Mappings merge key by key; anything else is replaced."""
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: merged(base.get(key), value) for key, value in over.items()}
    return over


def apply_setting(document: Document, setting: str) -> None:
    key, equals, text = setting.partition("=")
    if not equals or not all(key.split(".")):
        raise InputError(f"--set {setting}: write it as a.b=value")
    # Only lists, mappings, numbers and single words are YAML; "Q: why?" and "{{ input }}" stay text.
    is_word = text.replace(".", "").isalnum() or NUMBER.match(text)
    is_yaml = is_word or (text[:1] in "[{\"'" and not text.startswith("{{"))
    value = parse_document(text, f"--set {key}").data if is_yaml and text else text
    set_value(document, key.split("."), value, f"--set {key}")


def set_value(document: Document, parts: list[str], value: object, place: str) -> None:
    holder = document.data
    location: Location = ()
    for depth, part in enumerate(parts, start=1):
        if depth < len(parts) and is_lone_entry(holder, location, part):
            continue
        step: str | int = part
        if isinstance(holder, list):
            step = _position(holder, part, place)
        elif not isinstance(holder, dict):
            raise InputError(f"{place}: {'.'.join(map(str, location))} is a single value, with no keys")
        elif holder.get(part) is None:
            holder[part] = {}
        location = (*location, step)
        document.places.setdefault(location, place)
        if depth == len(parts):
            holder[step] = value
        elif not parts[depth].isdecimal():
            holder[step] = long_form(holder[step], location)
        holder = holder[step]
    for inner in [known for known in document.places if known[: len(location)] == location]:
        document.places[inner] = place


def _position(items: list[Any], part: str, place: str) -> int:
    """An entry of a list goes by its position, or by its `name`."""
    if part.isdecimal() and len(part) < 10 and int(part) < len(items):
        return int(part)
    names = [str(item["name"]) if isinstance(item, dict) and "name" in item else None for item in items]
    if part in names:
        return names.index(part)
    named = f", nor a name in it ({', '.join(filter(None, names))})" if any(names) else ""
    raise InputError(f"{place}: {part!r} is not a position in a list of {len(items)}{named}")
