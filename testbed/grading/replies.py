"""Reads a recorded reply: its answer, and the rules that it carries."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import jsonpath

from testbed.grading import reasoning
from testbed.grading.envelope import answer_in
from testbed.history.parsing import parse_json
from testbed.history.requests import RequestEvent
from testbed.spec.rules import Rule

_NOT_JSON = object()
_JSON_START = re.compile(r'\s*(?:[-{["\d]|true|false|null|NaN|Infinity)').match  # Failing to parse is slow.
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


def values_at(path: str, document: object) -> list[object]:
    try:
        return _finder(path)(document)
    except jsonpath.JSONPathError:
        return []


def _text(value: object) -> str:
    """The text that a JSON value holds, without its keys, its escapes and any reasoning."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        value = [inner for key, inner in value.items() if key not in reasoning.KEYS]
    if isinstance(value, list):
        return " ".join(map(_text, value))
    return "" if value is None else json.dumps(value)


def _parsed(body: str) -> object:
    try:
        return parse_json(body) if _JSON_START(body) else _NOT_JSON
    except (ValueError, RecursionError):
        return _NOT_JSON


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
        self._document = _parsed(self._body)
        self._events, self._raw = request.get("events"), request.get("raw")
        if reasoning.may_hold_reasoning(self._body):
            with suppress(RecursionError):
                self._drop_reasoning()

    def _drop_reasoning(self) -> None:
        if self._document is _NOT_JSON:
            self._body = reasoning.without_reasoning(self._body)
            self._document = _parsed(self._body)
        elif (document := reasoning.without_reasoning(self._document)) != self._document:
            spacing = None if '": ' in self._body else (",", ":")  # A `body` rule may spell it out.
            self._document, self._body = (
                document,
                json.dumps(document, ensure_ascii=False, separators=spacing),
            )

    @property
    def has_json(self) -> bool:
        return self._document is not _NOT_JSON or self._events is not None

    @property
    def fields(self) -> list[str]:
        return list(self._document) if isinstance(self._document, dict) else []

    def holds(self, text: str) -> bool:
        return text.casefold() in self.answer("$").casefold()

    def find(self, path: str, in_every_event: bool = False) -> list[object]:
        """In the body; failing that, in the first of a stream's events that has it."""
        found = [] if self._document is _NOT_JSON else values_at(path, self._document)
        for event in self._events or ():
            if in_every_event or not found:
                found = found + values_at(path, event)
        return found

    def has_place_of(self, rule: Rule) -> bool:
        """Whether the JSON value or the header that it looks at is there, whatever it says."""
        if rule.json_path is not None:
            return bool(self.find(rule.json_path))
        return (rule.header or "").lower() in self._headers

    def answer(self, path: str | None) -> str:
        """Empty where there is none, or it cannot be read."""
        try:
            if path is not None:
                found = self.find(path)
                return _text(found[0] if len(found) == 1 else found).strip()
            return self._unwrapped(answer_in(self._document))
        except RecursionError:
            return ""

    def _unwrapped(self, part: object) -> str:
        is_wrapped = self._document is None or isinstance(self._document, dict | list | str)
        try:
            return (_text(part) if is_wrapped else self._body).strip()
        except RecursionError:
            return ""

    def is_blank_at(self, path: str | None) -> bool:
        """Whether an empty answer was given, as against none that can be found."""
        return not self.truncated and (path is None or bool(self.find(path)))

    @property
    def has_several_fields(self) -> bool:
        return isinstance(self._document, dict) and len(self._document) > 1

    def carries(self, rules: list[Rule]) -> bool:
        return bool(rules) and any(map(self._carries, rules))

    def may_hide(self, rules: list[Rule]) -> bool:
        """Whether a rule could lie in the part that was not recorded."""
        return self.truncated and any(m.json_path is not None or m.body is not None for m in rules)

    def _carries(self, rule: Rule) -> bool:
        if rule.status is not None:
            return self.status in rule.status
        if rule.body is not None:
            if self._raw and any(re.search(rule.body, text) for text in self._raw):
                return True
            return bool(
                re.search(rule.body, self._body) or re.search(rule.body, self._unwrapped(self._document))
            )
        if rule.json_path is not None:
            found = self.find(rule.json_path, in_every_event=True)
            return bool(found) and any(_satisfies(value, rule) for value in found)
        value = self._headers.get((rule.header or "").lower())
        return value is not None and _satisfies(value, rule)


def _satisfies(value: object, rule: Rule) -> bool:
    if rule.matches is not None:
        return re.search(rule.matches, _text(value)) is not None
    if rule.equals is not None:
        return value == rule.equals or _text(value).casefold() == _text(rule.equals).casefold()
    return value.strip().lower() not in _DENIALS if isinstance(value, str) else bool(value)
