"""Whether a history kept what new rules would read. Of streams and steps, it has what the old ones read."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from testbed.errors import InputError
from testbed.grading.replies import Reply
from testbed.history.events import Event
from testbed.history.requests import RequestEvent
from testbed.spec.fields import BUILT_IN_GROUPS, key_of, plain_name
from testbed.spec.judging import SCORES
from testbed.spec.load import Load
from testbed.spec.rules import Rule
from testbed.spec.suggest import unknown
from testbed.workload.labels import read_label

_PLAY_AGAIN = "play the scenario again with it"


class KeptReplies:
    """Of one load, over all conditions."""

    def __init__(self, played: Load, wanted: Load) -> None:
        self._played, self._wanted = played, wanted
        self._old = [*played.fallback, *played.declined]
        rules = [("fallback", m) for m in wanted.fallback if m not in played.fallback]
        self._new = rules + [("declined", m) for m in wanted.declined if m not in played.declined]
        self._seen: list[Rule] = []  # New rules whose text, or whose place, was in what was kept.
        self._answer_is_in_text = False
        self._has_streams = self._has_unkept_steps = self._has_marked_steps = self._has_kept_steps = False
        self._has_expected = self._has_unread_labels = False
        self._fields: dict[str, None] = {}

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            with suppress(LookupError, TypeError, AttributeError):  # Scoring reports damaged lines.
                if event["type"] == "request" and event["load"] == self._played.name:
                    self._add_request(event)

    def _add_request(self, request: RequestEvent) -> None:
        self._fields |= dict.fromkeys(request["fields"])
        earlier: list[Any] = request.get("steps", [])[:-1]
        self._has_expected |= "expected" in request["fields"] or any("expected" in step for step in earlier)
        if self._played.score not in SCORES and not self._has_unread_labels:
            with suppress(ValueError):
                read_label(fields := dict(request["fields"]), self._wanted)
                self._has_unread_labels = fields != request["fields"]
        kept = [step for step in earlier if "body" in step]
        self._has_kept_steps |= bool(kept)
        self._has_unkept_steps |= len(kept) < len(earlier)
        self._has_marked_steps |= any("marked" in step for step in earlier)
        for record in (request, *kept):
            is_stream = "finish" in record or (record.get("end") == "error" and "ttft" in record)
            self._has_streams |= is_stream
            if "body" in record and (is_stream or earlier):
                self._look_in(Reply({**record, "events": [], "raw": []}))

    def _look_in(self, reply: Reply) -> None:
        for _, rule in self._new:
            if rule not in self._seen and (reply.has_place_of(rule) or reply.carries([rule])):
                self._seen.append(rule)
        if (path := self._wanted.answer) and not self._answer_is_in_text:
            self._answer_is_in_text = bool(reply.find(path))

    def check(self) -> list[str]:
        """Refuses what would give a false number. Gives notes on rules that see less than in a new run."""
        for why in (*self._lacks_in_rows(), *self._lacks_in_replies()):
            raise InputError(f"load {self._played.name!r}: {why}")
        return [
            f"the new `{key}` rule of {self._played.name} was applied only to what was kept: {kept}"
            for key, rule in self._new
            if (kept := self._kept_for(key, rule))
        ]

    def _lacks_in_rows(self) -> Iterator[str]:
        played, wanted = self._played, self._wanted
        is_graded = self._has_expected or wanted.against == "reference"
        if (
            self._fields
            and not is_graded
            and (wanted.score, wanted.correct) != (played.score, played.correct)
        ):
            yield "`score` and `correct` need a dataset with an `expected` field"
        if self._has_unread_labels:
            yield f"`expected` was kept for your own scorer, which reads it otherwise; {_PLAY_AGAIN}"
        for name in wanted.group_by:
            is_known = name in played.group_by or plain_name(name) in BUILT_IN_GROUPS
            if not is_known and key_of(name, self._fields) is None:
                yield f"group_by: {unknown('field', name, [*self._fields, *BUILT_IN_GROUPS])}"

    def _lacks_in_replies(self) -> Iterator[str]:
        played, wanted = self._played, self._wanted
        if self._has_streams and not (self._was_sought(wanted.answer) or self._answer_is_in_text):
            yield f"of a stream, only its text was kept, and {wanted.answer} is not in that; {_PLAY_AGAIN}"
        if self._has_marked_steps and any(rule not in wanted.fallback for rule in played.fallback):
            yield f"of its earlier steps, only what the old `fallback` rules said was kept; {_PLAY_AGAIN}"
        headers = {rule.header.lower() for rule in self._old if rule.header}
        for key, rule in self._new:
            if self._has_kept_steps and rule.header and rule.header.lower() not in headers:
                yield f"the header {rule.header} was not kept of earlier turns and steps; {_PLAY_AGAIN}"
            if (kept := self._kept_for(key, rule)) and rule not in self._seen:
                yield f"the new `{key}` rule finds nothing in what was kept ({kept}); {_PLAY_AGAIN}"

    def _was_sought(self, path: str | None) -> bool:
        return path is None or path in (self._played.answer, *(rule.json_path for rule in self._old))

    def _kept_for(self, key: str, rule: Rule) -> str | None:
        """None if that is all that the rule would read."""
        is_new_text = rule.body is not None and all(rule.body != old.body for old in self._old)
        if self._has_streams and (is_new_text or not self._was_sought(rule.json_path)):
            return "a stream's text, without its other events"
        if self._has_unkept_steps and key == "fallback" and not (rule.status or rule.service):
            return "the replies of the last step, and of those that are held to an answer"
        return None
