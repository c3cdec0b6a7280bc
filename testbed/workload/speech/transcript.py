"""Puts a speech server's partial and final results together into the text that its user sees."""

from dataclasses import replace
from typing import Any

from testbed.grading.replies import values_at
from testbed.history.causes import STREAM_ERROR
from testbed.history.requests import Heard
from testbed.spec.streams import StreamKeys
from testbed.workload.failures import Failure
from testbed.workload.speech.utterances import Utterance, finality_of, place_of, utterances_in
from testbed.workload.streams.excerpts import Excerpts
from testbed.workload.streams.fields import Status, error_in, message_in
from testbed.workload.streams.framing import event_of
from testbed.workload.streams.kinds import Kind, kind_of, names_of
from testbed.workload.streams.pieces import LONGEST_TEXT, Pace
from testbed.workload.streams.stream import Reading, shows

_FAREWELLS = ("Done!", "[DONE]")  # As bare text. Any other word may have been spoken.
_LAST_EVENTS = frozenset({"ready_to_stop", "Termination", "SessionTerminated", "EndOfTranscript"})
_MOST_PARTIALS_KEPT = 32 * 2**10  # Characters.


class Transcript:
    def __init__(self, reading: Reading, began: float) -> None:
        self.ended = False
        self.is_spoken = False  # The whole clip is sent. Until then, an ending is only an utterance's.
        self._keys, self._began = reading.keys or StreamKeys(), began
        self._excerpts = Excerpts(reading.sought, is_chat=False)
        self._settled: dict[object, str] = {}  # By place, in order.
        self._pending: list[Utterance] = []  # Until the next result replaces them.
        self._marks: set[bool | None] = set()  # The kinds of `is_final` that it has sent.
        self._text = self._unread = ""
        self._is_understood = False
        self._pace = Pace()
        self._heard: list[Heard] = []
        self._kept = 0

    @property
    def truncated(self) -> bool:
        return len(self._text) > LONGEST_TEXT or self._excerpts.truncated

    def add(self, message: str, at: float) -> None:
        """Raises Failure if it reports an error."""
        event = event_of(message)
        names = names_of(event)
        kind = kind_of(names)
        self._excerpts.add(event)
        error = error_in(event.value)
        if error or kind is Kind.ERROR or shows(event, names, self._keys.error):
            raise Failure(f"{STREAM_ERROR}: {(error or message_in(event.value or message))[:200]}")
        if message in _FAREWELLS:
            is_end = True
        elif self._keys.end:
            is_end = shows(event, names, self._keys.end) or message in self._keys.end
        else:
            is_end = kind in (Kind.LAST, Kind.END) or bool(
                _LAST_EVENTS & {*names} or Status(event.value).is_done
            )
        if event.value is not None or not is_end:
            self._hear(self._utterances(message if event.value is None else event.value), message, at)
        self.ended |= is_end and self.is_spoken

    def _utterances(self, value: Any) -> list[Utterance]:
        if self._keys.text is None:
            return utterances_in(value)
        texts = [text for text in values_at(self._keys.text, value) if isinstance(text, str)]
        about = value if isinstance(value, dict) else {}
        return [Utterance(" ".join(texts), finality_of(about), place_of(about))] if texts else []

    def _hear(self, utterances: list[Utterance], message: str, at: float) -> None:
        self._is_understood |= bool(utterances)
        if not utterances and len(self._unread) < LONGEST_TEXT:
            self._unread += message + "\n"
        utterances = [self._with_finality(utterance) for utterance in utterances]
        said = [utterance for utterance in utterances if utterance.text.strip() or utterance.is_final]
        if not said or len(self._text) > LONGEST_TEXT:
            return
        settled_before, self._pending = dict(self._settled), []
        for utterance in said:
            if utterance.is_final is False:
                self._pending.append(utterance)
            else:
                self._settled[self._place_for(utterance)] = utterance.text
        corrected = {u.place: u.text for u in self._pending if u.place is not None}
        parts = [*(self._settled | corrected).values(), *(u.text for u in self._pending if u.place is None)]
        before, self._text = self._text, " ".join(" ".join(parts).split())
        if self._text != before:
            self._pace.add(at)
        for place, text in self._settled.items():
            if text.strip() and text != settled_before.get(place):
                self._note(at, text, is_final=any(u.is_final for u in said))
        if self._pending and self._text != before:
            self._note(at, " ".join(utterance.text for utterance in self._pending), is_final=False)

    def _with_finality(self, utterance: Utterance) -> Utterance:
        """Where a server marks only one kind of result, the rest are of the other."""
        if utterance.is_final and self._marks == {None} and utterance.place is None:
            self._settled.clear()  # So those were partial.
        self._marks.add(utterance.is_final)
        if utterance.is_final is None and utterance.place is None and self._marks != {None}:
            return utterance._replace(is_final=False in self._marks)
        return utterance

    def _place_for(self, utterance: Utterance) -> object:
        if self._keys.cumulative:
            return "all"
        if utterance.place is not None:
            return utterance.place
        # A server that marks nothing may send each utterance once, or the same one as it grows.
        if utterance.is_final is None and self._keys.cumulative is None and self._settled:
            place, last = next(reversed(self._settled.items()))
            known = last.strip().lower()
            if utterance.text.strip().lower().startswith(known[: (len(known) + 1) // 2]):
                return place
        return object()

    def _note(self, at: float, text: str, is_final: bool) -> None:
        self._kept += len(text)
        if self._kept < (LONGEST_TEXT if is_final else _MOST_PARTIALS_KEPT):
            self._heard.append(Heard(after=round(at - self._began, 3), text=text.strip(), final=is_final))

    def close(self) -> str:
        self.ended = True
        return (self._text if self._is_understood else self._unread)[:LONGEST_TEXT]

    def pace(self) -> Pace:
        return replace(self._pace, tokens=len(self._text.split()))

    def record(self) -> dict[str, Any]:
        said: dict[str, Any] = {"transcripts": self._heard}
        if self.ended:
            said["finish"] = "unread" if self._unread and not self._is_understood else "stop"
        if self._excerpts.events is not None:
            said["events"] = self._excerpts.events
        return said | ({"raw": self._excerpts.raw} if self._excerpts.raw else {})
