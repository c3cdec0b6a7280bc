"""Reads a recorded reply: its answer, and the markers that it carries."""

import json
import re
from collections.abc import Callable
from functools import cache

import jsonpath

from testbed.history.requests import RequestEvent
from testbed.spec.markers import Marker

_NOT_JSON = object()
_DECODE = json.JSONDecoder().raw_decode
_DOTTED_PATH = re.compile(r"\$(\.[A-Za-z_]\w*)+")
_DENIALS = ("", "0", "false", "no")


@cache
def _finder(path: str) -> Callable[[object], list[object]]:
    if _DOTTED_PATH.fullmatch(path):  # The usual kind, and many times quicker by hand.
        keys = path.split(".")[1:]

        def walk(value: object) -> list[object]:
            for key in keys:
                if not isinstance(value, dict) or key not in value:
                    return []
                value = value[key]
            return [value]

        return walk
    compiled = jsonpath.compile(path)

    def find(value: object) -> list[object]:
        if isinstance(value, dict | list):
            return compiled.findall(value)
        return [value] if path.strip() == "$" else []

    return find


def _text(value: object) -> str:
    """The text that a JSON value holds, without its keys and escapes."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict | list):
        return " ".join(map(_text, value.values() if isinstance(value, dict) else value))
    return "" if value is None else json.dumps(value)


def acceptable_answers(request: RequestEvent) -> list[str]:
    expected = request["fields"].get("expected")
    texts = map(_text, expected if isinstance(expected, list) else [expected])
    return [text for text in texts if text.strip()]


class Reply:
    def __init__(self, request: RequestEvent) -> None:
        self.status = request.get("status", 0)
        self.truncated = request.get("truncated", False)
        self._headers = request.get("headers", {})
        self._body = request.get("body", "").removeprefix("\ufeff")
        try:
            text = self._body.strip(" \t\r\n")
            document, end = _DECODE(text)  # Twice as quick as `loads` on a short body.
            self._document = document if end == len(text) else _NOT_JSON
        except (ValueError, RecursionError):
            self._document = _NOT_JSON

    def _find(self, path: str) -> list[object]:
        try:
            return [] if self._document is _NOT_JSON else _finder(path)(self._document)
        except jsonpath.JSONPathError:
            return []

    def answer(self, path: str | None) -> str:
        """Empty where there is none, or it cannot be read."""
        try:
            if path is not None:
                found = self._find(path)
                return _text(found[0] if len(found) == 1 else found).strip()
            is_wrapped = self._document is None or isinstance(self._document, dict | list | str)
            return (_text(self._document) if is_wrapped else self._body).strip()
        except RecursionError:
            return ""

    def carries(self, markers: list[Marker]) -> bool:
        return bool(markers) and any(map(self._carries, markers))

    def may_hide(self, markers: list[Marker]) -> bool:
        """Whether a marker could lie in the part that was not recorded."""
        return self.truncated and any(m.json_path is not None or m.body is not None for m in markers)

    def _carries(self, marker: Marker) -> bool:
        if marker.status is not None:
            return self.status in marker.status
        if marker.body is not None:
            return bool(re.search(marker.body, self._body) or re.search(marker.body, self.answer(None)))
        if marker.json_path is not None:
            found = self._find(marker.json_path)
            return bool(found) and any(_satisfies(value, marker) for value in found)
        value = self._headers.get((marker.header or "").lower())
        return value is not None and _satisfies(value, marker)


def _satisfies(value: object, marker: Marker) -> bool:
    if marker.matches is not None:
        return re.search(marker.matches, _text(value)) is not None
    if marker.equals is not None:
        return value == marker.equals or _text(value).casefold() == _text(marker.equals).casefold()
    return value.strip().lower() not in _DENIALS if isinstance(value, str) else bool(value)
