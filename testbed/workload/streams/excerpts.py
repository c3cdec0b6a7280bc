"""Keeps the few events of a stream in which a rule finds something, so that a history need not hold all."""

import json
import re
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

from testbed.grading import reasoning
from testbed.grading.replies import values_at
from testbed.spec.rules import Rule
from testbed.workload.streams.fields import Text
from testbed.workload.streams.framing import Event

_MOST_KEPT = 256 * 2**10
_FIXTURES = ("id", "object", "created_at", "system_fingerprint", "obfuscation", "done", "done_reason")


@dataclass(frozen=True)
class Sought:
    """What will be looked for in a reply."""

    paths: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()

    @classmethod
    def by(cls, rules: Iterable[Rule], paths: Iterable[object]) -> Self:
        rules = list(rules)
        return cls(
            tuple(path for path in (*paths, *(m.json_path for m in rules)) if isinstance(path, str)),
            tuple(rule.body for rule in rules if rule.body is not None),
        )


NOTHING = Sought()


class Excerpts:
    def __init__(self, sought: Sought, is_chat: bool) -> None:
        self._is_chat = is_chat
        self.events: list[Any] | None = None  # None unless a path was sought, and in some JSON.
        self.raw: list[str] = []
        self.truncated = False
        self._paths, self._unmatched = sought.paths, list(sought.patterns)
        self._seen: set[int] = set()
        self._size = 0

    def add(self, event: Event, text: Text | None = None) -> None:
        """Its piece of the answer is left out: a rule reads the whole, and never the reasoning."""
        if self._paths or self._unmatched:
            self._look_in(event if text is None else _saying(event, text, ""), goes_first=False)

    def add_whole(self, first: Event, text: Text, whole: str) -> None:
        """The event that began an answer, as if it had brought all of it."""
        if self._paths or self._unmatched:
            event = _saying(first, text, reasoning.without_reasoning(whole))
            for choice in (
                event.value.get("choices", ())
                if text.top == "choices" and isinstance(event.value, dict)
                else ()
            ):
                if isinstance(choice, dict) and "delta" in choice:
                    choice["message"] = choice["delta"]  # As it is when not streamed.
            self._look_in(event, goes_first=True)

    def _look_in(self, event: Event, goes_first: bool) -> None:
        for pattern in self._unmatched:
            # Chunks are full of words, such as `refusal`, that a pattern meant for the answer would find.
            is_for_words = self._is_chat and '"' not in pattern
            for text in _own_words(event) if is_for_words else [event.raw]:
                if (match := re.search(pattern, text)) and match[0] and self._has_room_for(event):
                    self._unmatched = [other for other in self._unmatched if other != pattern]
                    self.raw.append(text)
                    break
        if self._paths and isinstance(event.value, dict | list):
            self.events = self.events or []
            found = {hash((path, repr(at))) for path in self._paths if (at := values_at(path, event.value))}
            if not found <= self._seen and self._has_room_for(event):
                self._seen |= found
                self.events.insert(0 if goes_first else len(self.events), deepcopy(event.value))

    def _has_room_for(self, event: Event) -> bool:
        self._size += len(event.raw)
        self.truncated |= self._size > _MOST_KEPT
        return not self.truncated


def _own_words(event: Event) -> list[str]:
    """What a server put in a chunk beyond the protocol's fixtures: the model's name, or a flag it raised."""
    fields = event.value if isinstance(event.value, dict) else {}
    said = (key if value is True else value for key, value in fields.items() if key not in _FIXTURES)
    return [text for text in (event.name, *said) if isinstance(text, str)]


def _saying(event: Event, text: Text, other: str) -> Event:
    """Changes the event's value in place."""
    if text.holder is not None:
        text.holder[text.key] = other
    if event.value is None:
        return event._replace(raw=other.join(event.raw.rsplit(text.piece, 1)))
    spellings = (json.dumps(text.piece, ensure_ascii=is_ascii) for is_ascii in (False, True))
    quoted = next((spelling for spelling in spellings if spelling in event.raw), None)
    said = json.dumps(other, ensure_ascii=False)
    return event._replace(raw=said.join(event.raw.rsplit(quoted, 1))) if quoted else event
