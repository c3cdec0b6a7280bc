"""Puts a stream's events together into an answer and an ending."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple, cast

import jsonpath

from testbed.grading.replies import Reply
from testbed.history.causes import STREAM_ERROR
from testbed.history.requests import Finish, RequestEvent
from testbed.spec.rules import Rule
from testbed.spec.streams import StreamKeys
from testbed.workload.failures import Failure
from testbed.workload.streams.excerpts import NOTHING, Excerpts, Sought
from testbed.workload.streams.fields import TOKEN_KEYS, Status, Text, error_in, message_in, text_in
from testbed.workload.streams.framing import Event, Framing
from testbed.workload.streams.kinds import Kind, kind_of, lists_sources, names_of
from testbed.workload.streams.mould import Mould
from testbed.workload.streams.pieces import LONGEST_TEXT, Pace, Pieces

_NOT_THE_FORMAT = "the stream is not in the protocol's format"
_ENDINGS = (Kind.LAST, Kind.END)
_ASIDES = (Kind.REASONING, Kind.SOURCES, Kind.PING)
_compiled = cache(jsonpath.compile)


class Chat(NamedTuple):
    """A protocol that fixes what its stream is like."""

    key: str  # Of a chunk, under which its text lies.
    end: str  # What a whole stream ends with, for messages.


@dataclass(frozen=True)
class Reading:
    """How the replies to one step are read."""

    chat: Chat | None = None
    keys: StreamKeys | None = None
    sought: Sought = NOTHING

    @property
    def is_certain(self) -> bool:
        """Whether every 2xx reply is a stream. Otherwise each must show that it is."""
        return self.chat is not None or self.keys is not None


class _Rank(IntEnum):
    """Text may come as a status, as tokens and as a summary. The surest kind is the answer."""

    REMARK = 0
    MESSAGE = 1
    TOKEN = 2
    REPLACEMENT = 3


_USUAL = StreamKeys()


class Stream:
    def __init__(self, reading: Reading) -> None:
        self.ended = False  # Nothing more will be read.
        self.whole_at: float | None = None  # When it said that it was over, though a little more may follow.
        self._chat, self._keys = reading.chat, reading.keys or _USUAL
        self._framing, self._excerpts = Framing(), Excerpts(reading.sought, is_chat=self._chat is not None)
        self._answers: dict[_Rank, tuple[Pieces, Event, Text]] = {}  # Each with its first event.
        self._finish: Finish | None = None
        self._promised_end = self._chat.end if self._chat else "`stream.end`" if self._keys.end else None
        self._counted: int | None = None  # By the server.
        self._has_reasoned = False
        self._events = 0
        self._unread = ""  # The data of events that were not understood.
        self._at = 0.0
        self._rank_now = _Rank.REMARK  # That of the latest piece.
        self._piece: str | None = None  # The latest, if more like it may follow.
        self._mould: Mould | None = None

    @property
    def truncated(self) -> bool:
        is_long = self._answer.truncated if self._answers else len(self._unread) > LONGEST_TEXT
        return is_long or self._excerpts.truncated

    @property
    def has_finished(self) -> bool:
        """Whether a message has, though an agent may go on to another."""
        return self._finish is not None

    @property
    def _answer(self) -> Pieces:
        return self._answers[max(self._answers)][0]

    def feed(self, data: bytes, at: float, is_last: bool = False) -> None:
        """Raises Failure if the stream reports an error."""
        self._at = at
        if self._mould and (piece := self._mould.piece_in(data)):
            self._append(piece, is_end=False)
            return
        was_between, events = self._framing.is_between_events, self._events
        self._mould = self._piece = None
        try:
            for event in () if self.ended else self._framing.feed(data, is_last):
                self._on_event(event)
                if self.ended:
                    break
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise Failure(_NOT_THE_FORMAT) from error
        is_one_event = was_between and self._events == events + 1 and self._framing.is_between_events
        has_own_signs = self._keys.error or self._keys.end  # These may read the piece.
        if is_one_event and self._piece and self._finish is None and not has_own_signs:
            self._mould = Mould.of(data, self._piece)

    def close(self) -> str:
        """Gives the answer. Raises Failure unless it is whole."""
        try:
            self.feed(b"", self._at, is_last=True)
        except Failure as failure:
            if self.whole_at is None or str(failure) != _NOT_THE_FORMAT:  # Else only a postscript was cut.
                raise
        if self._finish is None and self._promised_end:
            raise Failure(f"the stream ended without {self._promised_end}")
        self.ended, self._mould = True, None
        for _, (pieces, first, text) in sorted(self._answers.items()):
            self._excerpts.add_whole(first, text, pieces.text())
        if self._answers:
            return self._answer.text()
        self._finish = "unread" if self._unread else self._finish
        return self._unread[:LONGEST_TEXT]

    def record(self) -> dict[str, Any]:
        """What a history holds of it, beside its text and its timing."""
        said: dict[str, Any] = {"finish": self._finish or "unannounced"} if self.ended else {}
        if self._excerpts.events is not None:
            said["events"] = self._excerpts.events
        return said | ({"raw": self._excerpts.raw} if self._excerpts.raw else {})

    def pace(self) -> Pace:
        if not self._answers:
            return Pace()
        # A replacement changes the words, but the user was already reading.
        shown = [rank for rank in self._answers if _Rank.REMARK < rank < _Rank.REPLACEMENT]
        pace = self._answers[max(shown or self._answers)][0].pace()
        # A server's count includes any reasoning, which came before the time that it is divided by.
        counted = None if self._has_reasoned or pace.skipped_reasoning else self._counted
        return replace(pace, tokens=counted or pace.pieces)

    def _on_event(self, event: Event) -> None:
        self._events += 1
        names = () if self._framing.is_plain else names_of(event)
        kind = kind_of(names)
        is_done = event.data.strip() == "[DONE]" and not self._framing.is_plain
        if self._chat and kind is Kind.MESSAGE and not isinstance(event.value, dict) and event.data.strip():
            raise Failure(_NOT_THE_FORMAT)
        is_named = any(name in self._keys.event for name in names)
        is_about_answer = is_named or kind not in (*_ASIDES, Kind.OTHER)
        status = Status(event.value if is_about_answer or self._chat else None)
        self._check(event, names, kind, status, is_about_answer)
        self._has_reasoned |= status.has_reasoned or kind is Kind.REASONING
        self._counted = status.tokens or self._counted
        is_end = kind in _ENDINGS or bool(status.is_done)
        text = None if is_done else self._text(event, kind, is_named)
        if text and text.piece:
            self._add(event, text, self._rank(kind, text, is_named), is_end)
        elif kind is not Kind.REASONING and not (status.has_reasoned and not status.finish):
            self._excerpts.add(event)
            is_understood = self._chat or text or is_end or status.finish or kind in _ASIDES
            if not is_understood and not lists_sources(event) and len(self._unread) <= LONGEST_TEXT:
                self._unread += event.data + "\n"
        if not self._keys.end:
            self._see_if_over(event, kind, status, is_done)
        elif shows(event, names, self._keys.end):
            self._finish, self.whole_at = status.finish or "stop", self._at

    def _check(self, event: Event, names: tuple[str, ...], kind: Kind, status: Status, is_ours: bool) -> None:
        """A tool or a search may fail, and the answer still come."""
        error = error_in(event.value) if is_ours or self._chat else None
        if kind is Kind.ERROR or shows(event, names, self._keys.error):
            error = message_in(event.value or event.data) or event.name
        elif status.has_failed:
            error = error or f"its finish reason was {status.reason}"
        if error is not None:
            self._excerpts.add(event)
            raise Failure(f"{STREAM_ERROR}: {error[:200]}")

    def _text(self, event: Event, kind: Kind, is_named: bool) -> Text | None:
        value, path = event.value, self._keys.text
        if self._chat:
            return text_in(value, [self._chat.key]) if isinstance(value, dict) else None
        if not is_named and (self._keys.event or kind in _ASIDES or (kind is Kind.OTHER and not path)):
            return None
        if not isinstance(value, dict | list):
            is_text = path in (None, "$") and (is_named or kind not in _ENDINGS)
            return Text(event.data if value is None else value) if is_text else None
        if path is None:
            text = text_in(value)
            # An ending may remark on itself, as in {"type": "end", "data": "[DONE]"}.
            is_remark = text and kind in _ENDINGS and text.key in ("data", "message")
            return None if is_remark else text
        found = [m for m in _compiled(path).finditer(value) if isinstance(m.obj, str) and m.parent]
        if not found or found[0].parent is None:
            return None
        return Text("".join(str(match.obj) for match in found), "", found[0].parent.obj, found[0].parts[-1])

    def _rank(self, kind: Kind, text: Text, is_named: bool) -> _Rank:
        if kind is Kind.REPLACEMENT and not is_named and text.key != "message":
            return _Rank.REPLACEMENT
        if self._keys.text or is_named or self._chat or kind is Kind.TOKEN or text.top in TOKEN_KEYS:
            return _Rank.TOKEN
        return _Rank.REMARK if kind in _ENDINGS or text.key == "message" else _Rank.MESSAGE

    def _add(self, event: Event, text: Text, rank: _Rank, is_end: bool) -> None:
        if rank is _Rank.REPLACEMENT:
            self._answers[rank] = (Pieces(False), event, text)
        elif rank not in self._answers:
            is_fixed = self._chat or self._framing.is_plain
            self._answers[rank] = (Pieces(False if is_fixed else self._keys.cumulative), event, text)
        self._rank_now = rank
        self._append(text.piece, is_end)
        if rank is not _Rank.REPLACEMENT and isinstance(event.value, dict):
            self._piece = text.piece
        self._excerpts.add(event, text)
        if rank is max(self._answers) and rank is not _Rank.REPLACEMENT and text.piece.strip():
            self._finish = self.whole_at = None  # Whatever ended, it was not the answer.

    def _append(self, piece: str, is_end: bool) -> None:
        pieces = self._answers[self._rank_now][0]
        if self._chat or not pieces.repeats_all(piece, is_end):
            pieces.add(piece, self._at)

    def _see_if_over(self, event: Event, kind: Kind, status: Status, is_done: bool) -> None:
        if status.is_done is False and isinstance(event.value, dict) and "done" in event.value:
            self._promised_end = self._promised_end or '"done": true'
        is_last = kind is Kind.LAST or bool(status.is_done)
        if self._chat:
            is_last |= status.reason is not None and "tool" not in status.reason
            self.ended = is_done or (self._framing.is_json and bool(status.is_done))
        # A server that does not stream sends one object.
        is_unstreamed = self._framing.is_json and self._events == 1 and status.is_done is None
        is_unstreamed = is_unstreamed and kind is Kind.MESSAGE and '"delta"' not in event.data
        if is_last or kind is Kind.END or status.finish or is_unstreamed:
            has_reason = status.finish not in (None, "stop")
            self._finish = status.finish if has_reason else self._finish or "stop"
        if is_last:
            self.whole_at = self._at


def shows(event: Event, names: tuple[str, ...], signs: list[str | Rule]) -> bool:
    if not signs:
        return False
    rules = [sign for sign in signs if isinstance(sign, Rule)]
    said = cast(RequestEvent, {"body": event.data, "raw": [event.raw]})
    return any(name in signs for name in names) or (bool(rules) and Reply(said).carries(rules))
