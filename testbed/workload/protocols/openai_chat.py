"""OpenAI's chat completions, as server-sent events."""

from typing import Any

from testbed.history.causes import STREAM_ERROR
from testbed.spec.requests import Step
from testbed.workload.failures import Failure
from testbed.workload.protocols.defaults import chat_body, completed_url
from testbed.workload.protocols.stream import Stream

_LARGEST_EVENT = 2**20


def as_http(step: Step) -> Step:
    is_streamed = (step.json_body or {}).get("stream", True)
    body = chat_body(step, stream_options={"include_usage": True} if is_streamed else None)
    url = completed_url(step.url, "/v1", "/chat/completions")
    return step.model_copy(update={"url": url, "json_body": body})


class OpenAiStream(Stream):
    END = "[DONE]"
    _data = ""
    _document = ""  # A server that does not stream sends one JSON object.

    def text(self) -> str:
        if self._document or self._unread.lstrip().startswith(b"{"):
            self._read(self._unread)
            self._data, self._document, self._unread = self._document, "", b""
            self._read(b"")
            self.ended = True
        return super().text()

    def _on_line(self, line: str) -> None:
        name, _, value = line.partition(":")
        if self._document or line.startswith("{"):
            self._document += line
        elif name == "data" and value.strip() == "[DONE]":
            self._dispatch()
            self.ended = True
        elif name == "data":
            self._data += value + "\n"
        elif name == "error":  # Older llama.cpp.
            raise Failure(f"{STREAM_ERROR}: {value.strip()[:200]}")
        elif not line:
            self._dispatch()
        if len(self._data) + len(self._document) > _LARGEST_EVENT:
            raise Failure("an event of the stream is too long")

    def _dispatch(self) -> None:
        data, self._data = self._data, ""
        if data.strip():
            chunk = self._parsed(data)
            choice: dict[str, Any] = next((c for c in chunk.get("choices") or () if not c.get("index")), {})
            usage = chunk.get("usage") or {}
            self._has_reasoned |= bool((usage.get("completion_tokens_details") or {}).get("reasoning_tokens"))
            self._add(choice.get("delta") or choice.get("message") or {}, usage.get("completion_tokens"))
