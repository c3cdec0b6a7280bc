"""Makes the messages of a protocol other than HTTP from a step and a row."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from testbed.spec.requests import Audio, RawFile, Step
from testbed.spec.streams import StreamKeys
from testbed.workload.placeholders import Base64, Placeholders, Values, to_json
from testbed.workload.speech.clips import encoded, length_of
from testbed.workload.speech.servers import completed
from testbed.workload.streams.excerpts import NOTHING, Sought
from testbed.workload.streams.stream import Reading
from testbed.workload.templates import Server, for_header, target_of

Message = Any  # Text, bytes, or a value that is to be sent as JSON.
_CHUNK = "chunk"


class Speech(NamedTuple):
    chunks: Callable[[], Iterator[tuple[float, Message]]]  # Each with the time at which it has been spoken.
    sample: Message  # A chunk with no sound in it.
    wait: float
    end: Message | None


class Exchange(NamedTuple):
    step: Step
    server: Server
    target: str
    headers: dict[str, str]
    message: Message | None  # Before any speech.
    speech: Speech | None
    reading: Reading


def as_bytes(message: Message | None) -> bytes:
    if message is None or isinstance(message, bytes):
        return message or b""
    return (message if isinstance(message, str) else to_json(message)).encode()


class MessageTemplate:
    """Parsed once, as `render` runs for every request. Both raise ValueError for what cannot be filled."""

    def __init__(self, step: Step, sought: Sought = NOTHING) -> None:
        self.step = step = completed(step)
        self.server = Server.of(step)
        self.placeholders = placeholders = Placeholders()
        self._reading = Reading(None, StreamKeys() if step.stream is True else step.stream or None, sought)
        self._target = self._target_of(step.url)
        self._headers = {name: placeholders.text(value, for_header) for name, value in step.headers.items()}
        self._message = self._message_of(step)
        self._speech = None if step.audio is None else _SpeechTemplate(step.audio, placeholders)

    def _target_of(self, url: str) -> Callable[[Values], str]:
        return target_of(url, self.placeholders)

    def _message_of(self, step: Step) -> Callable[[Values], Message]:
        if isinstance(step.body, RawFile):
            locate = self.placeholders.path(step.body.file)
            return lambda values: values.contents[locate(values)]
        if step.body is not None:
            return self.placeholders.text(step.body, str)
        return self.placeholders.json(step.json_body)

    def render(self, values: Values) -> Exchange:
        headers = {name: fill(values) for name, fill in self._headers.items()}
        speech = self._speech.render(values) if self._speech else None
        target, message = self._target(values), self._message(values)
        return Exchange(self.step, self.server, target, headers, message, speech, self._reading)


class _SpeechTemplate:
    def __init__(self, audio: Audio, placeholders: Placeholders) -> None:
        self._audio = audio
        self._locate = placeholders.path(audio.file)
        if audio.file in placeholders.paths:
            length_of(audio.file)
        self._end = placeholders.json(audio.end)
        self._carrier = None if audio.message is None else placeholders.json(audio.message)
        if self._carrier and _CHUNK not in placeholders.names:
            raise ValueError("audio.message: write {{ chunk }} where the sound goes")
        placeholders.names -= {_CHUNK} if self._carrier else set()

    def render(self, values: Values) -> Speech:
        chunks = partial(self._chunks, values.contents[self._locate(values)], values)
        return Speech(chunks, self._carried(b"", values), self._audio.wait or 0, self._end(values))

    def _chunks(self, content: bytes, values: Values) -> Iterator[tuple[float, Message]]:
        return ((at, self._carried(chunk, values)) for at, chunk in encoded(content, self._audio).chunks())

    def _carried(self, chunk: bytes, values: Values) -> Message:
        if self._carrier is None:
            return chunk
        return self._carrier(values._replace(saved=values.saved | {_CHUNK: Base64.of(chunk)}))
