"""JSONL, a JSON list, and SQuAD."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from testbed.errors import InputError
from testbed.workload.datasets.rows import Row
from testbed.workload.workload import Fields

_BLANK = re.compile(r"[\s\ufeff]*")  # Joining files leaves a byte order mark at each seam.
_DECODER = json.JSONDecoder()


def read_json(text: str, path: Path) -> Iterator[Row]:
    for line, value in _Values(text, path):
        place = f"{path}:{line}"
        if isinstance(value, str):
            yield Row(place, {"input": value})
        elif not isinstance(value, dict):
            raise InputError(f'{place}: a row is an object, such as {{"input": "...", "expected": "..."}}')
        elif _is_squad(value):
            yield from _squad(value["data"], path)
        else:
            yield Row(place, value)


class _Values:
    """The items of a list, or values one after another, each with its line."""

    def __init__(self, text: str, path: Path) -> None:
        self._text = text.replace("\r\n", "\n").replace("\r", "\n")
        self._path = path
        self._position = 0
        self._line = 1

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        self._advance(0)
        if self._take("["):
            while not self._take("]"):
                yield self._line, self._value()
                if not self._take(",") and not self._text.startswith("]", self._position):
                    raise self._error(self._line, "expected a comma or ]")
            if self._position < len(self._text):
                raise self._error(self._line, "more follows the list; a row is an object")
        while self._position < len(self._text):
            yield self._line, self._value()

    def _advance(self, position: int) -> None:
        blank = _BLANK.match(self._text, position)
        assert blank is not None
        self._line += self._text.count("\n", self._position, blank.end())
        self._position = blank.end()

    def _take(self, mark: str) -> bool:
        found = self._text.startswith(mark, self._position)
        if found:
            self._advance(self._position + 1)
        return found

    def _value(self) -> Any:
        try:
            value, end = _DECODER.raw_decode(self._text, self._position)
        except json.JSONDecodeError as error:
            # An unfinished line of JSONL is only noticed on the next one.
            line = error.lineno if self._path.suffix.lower() == ".json" else self._line
            near = self._text[error.pos : error.pos + 30].partition("\n")[0]
            cause = error.msg.removesuffix(" at")
            if self._text[: error.pos].rstrip().endswith(",") and near.startswith(("}", "]")):
                cause = "remove the comma"
            raise self._error(line, f"{cause} before {near!r}" if near else cause) from error
        except (RecursionError, ValueError) as error:
            raise self._error(self._line, "nested too deeply, or a number is too long") from error
        self._advance(end)
        return value

    def _error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self._path}:{line}: not valid JSON: {cause}")


def _is_squad(value: Fields) -> bool:
    articles = value.get("data")
    return isinstance(articles, list) and any(isinstance(a, dict) and "paragraphs" in a for a in articles)


def _squad(articles: list[Any], path: Path) -> Iterator[Row]:
    for a, article in enumerate(articles):
        place = f"{path}: data[{a}]"
        for p, paragraph in enumerate(_part(article, "paragraphs", list, place)):
            for q, entry in enumerate(_part(paragraph, "qas", list, f"{place}.paragraphs[{p}]")):
                where = f"{place}.paragraphs[{p}].qas[{q}]"
                question = _part(entry, "question", str, where)
                # No text is a right answer to SQuAD 2's impossible questions, so any reply would pass.
                if entry.get("is_impossible"):
                    continue
                answers = [_part(one, "text", str, where) for one in _part(entry, "answers", list, where)]
                sources = {"id": entry, "title": article, "context": paragraph}
                others = {key: source[key] for key, source in sources.items() if key in source}
                yield Row(where, {"input": question, "expected": answers, **others})


def _part(parent: object, key: str, kind: type, place: str) -> Any:
    if not isinstance(parent, dict) or not isinstance(parent.get(key), kind):
        raise InputError(f"{place}: SQuAD needs {key!r} here, as {'a list' if kind is list else 'text'}")
    return parent[key]
