"""Each protocol is a module: how it becomes plain HTTP, and how its reply is read if that is a stream."""

from collections.abc import Callable
from typing import NamedTuple

from testbed.spec.requests import Step
from testbed.workload.protocols import ollama_chat, openai_chat, openai_transcription
from testbed.workload.streams.stream import Chat


class Protocol(NamedTuple):
    as_http: Callable[[Step], Step]
    chat: Chat | None = None


PROTOCOLS = {
    "http": Protocol(lambda step: step),
    "openai-chat": Protocol(openai_chat.as_http, openai_chat.CHAT),
    "ollama-chat": Protocol(ollama_chat.as_http, ollama_chat.CHAT),
    "openai-transcription": Protocol(openai_transcription.as_http),
}
