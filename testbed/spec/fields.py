"""How a scenario names the fields of a dataset's rows."""

import json
import unicodedata
from collections.abc import Collection, Mapping

NO_VALUE = "(none)"
PERTURBED = "perturbed"  # The kinds that a row was given.
ORIGINAL = "original_"  # Before a field's name: its value as the dataset has it.
BUILT_IN_GROUPS = ("site", "load", PERTURBED)  # What requests can be grouped by, whatever the dataset.


def plain_name(name: str) -> str:
    return " ".join(name.split()).lower()


def key_of(name: str, keys: Collection[str]) -> str | None:
    """A field may be named in any letter case, and as `row.NAME`."""
    if name in keys:
        return name
    wanted = plain_name(name).removeprefix("row.")
    return next((key for key in keys if plain_name(key) == wanted), None)


def group_of(name: str, fields: Mapping[str, object]) -> str | None:
    """The subgroup that a row is in. None where it has no such field."""
    if (key := key_of(name, fields)) is None:
        return None
    value = fields[key]
    if value is None or isinstance(value, str):
        return _folded(value or "") or NO_VALUE
    return _folded(json.dumps(value, ensure_ascii=False))


def _folded(text: str) -> str:
    """Spellings that differ only in case, spacing or Unicode form are one group."""
    return unicodedata.normalize("NFC", " ".join(unicodedata.normalize("NFD", text).casefold().split()))
