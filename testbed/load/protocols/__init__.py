"""Each protocol is a module: how it becomes plain HTTP, and how its reply is read if that is a stream."""

from collections.abc import Callable
from typing import NamedTuple

from testbed.load.protocols import ollama_chat, openai_chat, openai_transcription
from testbed.load.protocols.stream import Stream
from testbed.scenario.requests import Step


class Protocol(NamedTuple):
    as_http: Callable[[Step], Step]
    stream: type[Stream] | None = None


PROTOCOLS = {
    "http": Protocol(lambda step: step),
    "openai-chat": Protocol(openai_chat.as_http, openai_chat.OpenAiStream),
    "ollama-chat": Protocol(ollama_chat.as_http, ollama_chat.OllamaStream),
    "openai-transcription": Protocol(openai_transcription.as_http),
}
