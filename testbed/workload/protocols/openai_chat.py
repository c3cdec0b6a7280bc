"""OpenAI's chat completions, as server-sent events."""

from testbed.spec.requests import Step
from testbed.workload.protocols.defaults import chat_body, completed_url
from testbed.workload.streams.stream import Chat

CHAT = Chat(key="choices", end="[DONE]")


def as_http(step: Step) -> Step:
    is_streamed = (step.json_body or {}).get("stream", True)
    body = chat_body(step, stream_options={"include_usage": True} if is_streamed else None)
    url = completed_url(step.url, "/v1", "/chat/completions")
    return step.model_copy(update={"url": url, "json_body": body})
