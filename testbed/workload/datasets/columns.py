"""Gives a row its `input` and `expected`, where the dataset calls them something else."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import jsonpath

from testbed.errors import InputError
from testbed.spec.fields import key_of
from testbed.spec.requests import PLACEHOLDER
from testbed.spec.suggest import unknown
from testbed.workload.datasets.rows import Row, plain_name
from testbed.workload.workload import Fields

_FILES = ("file", "filename", "file_name", "filepath", "path", "image", "audio", "audio_filepath")
_LABELS = ("label", "class", "transcript", "transcription", "sentence", "text")
_compiled = cache(jsonpath.compile)


def names_used(columns: Mapping[str, str], sends_files: bool) -> list[str]:
    """The columns by which a table's header may be known."""
    named = [name for text in columns.values() for name in PLACEHOLDER.findall(text) or [text]]
    return [*named, *(_FILES + _LABELS if sends_files else ())]


def with_columns(row: Row, columns: Mapping[str, str], sends_files: bool) -> Row:
    try:
        made = {name: _fill(text, row.fields) for name, text in columns.items()}
        replaced = set(map(plain_name, made))
        fields = {key: value for key, value in row.fields.items() if plain_name(key) not in replaced} | made
        return Row(row.place, _with_usual_names(fields) if sends_files else fields)
    except ValueError as error:
        raise InputError(f"{row.place}: {error}") from error


def _fill(text: str, fields: Fields) -> Any:
    def value(name: str) -> Any:
        if (key := key_of(name, fields)) is not None:
            return fields[key]
        if name.startswith(("$.", "$[")):
            return _nested(name.strip(), fields)
        if name.replace("[", ".").partition(".")[0] in fields:
            return _nested(f"$.{name.strip()}", fields)
        raise ValueError(f"columns: {unknown('field', name.strip(), fields)}")

    if whole := PLACEHOLDER.fullmatch(text):
        return value(whole[1])
    return PLACEHOLDER.sub(lambda match: str(value(match[1])), text) if "{{" in text else value(text)


def _nested(path: str, fields: Fields) -> Any:
    try:
        found = _compiled(path).findall(fields)
    except jsonpath.JSONPathError as error:
        raise ValueError(f"columns: {path} is not a JSONPath, such as $.answers.text") from error
    if not found:
        raise ValueError(f"columns: this row has nothing at {path}")
    return found[0] if len(found) == 1 else found


def _with_usual_names(fields: Fields) -> Fields:
    if {"client_id", "path", "sentence"} <= fields.keys():  # Common Voice.
        fields = fields | {"path": f"clips/{fields['path']}"}
    for name, usual in (("input", _FILES), ("expected", _LABELS)):
        found = [key for key in fields if plain_name(key) in usual]
        if key_of(name, fields) is None and len(found) == 1:
            fields = fields | {name: fields[found[0]]}
        elif key_of(name, fields) is None and found and name == "expected":
            example = f"columns: {{expected: {found[0]}}}"
            raise ValueError(f"any of {', '.join(found)} could be the right answer; say which: {example}")
    return fields
