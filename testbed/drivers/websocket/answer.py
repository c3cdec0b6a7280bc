"""Tells when a WebSocket's messages make a whole answer, since it need not close after one."""

from collections.abc import Callable

from testbed.drivers.driver import LARGEST_BODY, Reply, StreamSoFar
from testbed.grading.replies import values_at
from testbed.workload.failures import Failure
from testbed.workload.messages import Exchange
from testbed.workload.streams.fields import TOKEN_KEYS, Status, text_in
from testbed.workload.streams.framing import as_server_sent, event_of
from testbed.workload.streams.kinds import Kind, kind_of, lists_sources, names_of
from testbed.workload.streams.stream import Stream

_OF_A_GREETING = frozenset(
    {"status", "state", "id", "uid", "session", "session_id", "request_id", "progress"}
)


class Answer:
    """One message that stands alone, or a stream of them."""

    def __init__(
        self, request: Exchange, on_stream: Callable[[StreamSoFar], None], is_known_to_stream: bool
    ) -> None:
        self.whole_at: float | None = None  # When it seemed to be over, though more may follow.
        self.is_over = False
        self._takes_the_first = request.step.stream is False
        self._may_stand_alone = not (is_known_to_stream or request.reading.is_certain)
        self._sought, self._on_stream = request.reading.sought, on_stream
        self._stream = Stream(request.reading)
        self._alone: str | None = None
        self._is_streamed = False
        self._candidates = 0
        self._has_spoken = False

    @property
    def has_several_pieces(self) -> bool:
        return self._candidates > 1

    def add(self, data: str | bytes, at: float) -> None:
        """Raises Failure if it reports an error."""
        message = data.decode(errors="replace") if isinstance(data, bytes) else data
        self._has_spoken = True
        if self._takes_the_first:
            self._alone, self.is_over = message, True
            return
        if isinstance(data, bytes) and "\ufffd" in message:  # Sound or an image, beside the words.
            return
        if self._could_stand_alone(message):
            self._candidates += 1
            stands_alone = self._may_stand_alone and self._candidates == 1
            self._alone, self.whole_at = (message, at) if stands_alone else (None, None)
        try:
            self._stream.feed(as_server_sent(message), at)
        except Failure:
            self._take_as_a_stream()
            raise
        stream = self._stream
        if self._alone is None:
            self.whole_at = (self.whole_at or at) if stream.has_finished else None
            if self._candidates or not self._may_stand_alone:  # Else it has only said hello.
                self._take_as_a_stream()
        self.is_over = stream.ended or stream.whole_at is not None

    def _could_stand_alone(self, message: str) -> bool:
        event = event_of(message)
        kind, value = kind_of(names_of(event)), event.value
        if not isinstance(value, dict):
            return kind is Kind.MESSAGE and message.strip() not in ("", "[DONE]")
        text = text_in(value)
        if kind is Kind.TOKEN or (text and text.top in TOKEN_KEYS) or Status(value).is_done is False:
            self._may_stand_alone, self._alone = False, None
            return False
        if kind is Kind.OTHER:
            return any(values_at(path, value) for path in self._sought.paths)
        is_aside = text is None and (lists_sources(event) or value.keys() <= _OF_A_GREETING)
        is_bare_end = text is None and bool(Status(value).is_done)
        return kind in (Kind.MESSAGE, Kind.REPLACEMENT) and not (is_aside or is_bare_end)

    def _take_as_a_stream(self) -> None:
        if not self._is_streamed:
            self._is_streamed = True
            self._on_stream(self._stream)

    def reply(self, headers: dict[str, str]) -> Reply:
        if self._alone is not None:
            is_long = len(self._alone) > LARGEST_BODY
            return Reply(200, headers, self._alone[:LARGEST_BODY], is_long, whole_at=self.whole_at)
        if not self._has_spoken:
            raise Failure("the server closed the WebSocket without a message")
        self._take_as_a_stream()
        text, said = self._stream.close(), self._stream.record()
        truncated = self._stream.truncated
        return Reply(200, headers, text, truncated, said.get("events"), said.get("raw"), self.whole_at)
