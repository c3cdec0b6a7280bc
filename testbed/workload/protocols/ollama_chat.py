"""Ollama's chat, as a JSON object on each line."""

from testbed.spec.requests import Step
from testbed.workload.protocols.defaults import chat_body, completed_url
from testbed.workload.streams.stream import Chat

CHAT = Chat(key="message", end='"done": true')


def as_http(step: Step) -> Step:
    url = completed_url(step.url, "/api", "/chat")
    return step.model_copy(update={"url": url, "json_body": chat_body(step)})
