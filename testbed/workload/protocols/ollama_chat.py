"""Ollama's chat, as a JSON object on each line."""

from testbed.spec.requests import Step
from testbed.workload.protocols.defaults import chat_body, completed_url
from testbed.workload.protocols.stream import Stream


def as_http(step: Step) -> Step:
    url = completed_url(step.url, "/api", "/chat")
    return step.model_copy(update={"url": url, "json_body": chat_body(step)})


class OllamaStream(Stream):
    END = '"done": true'

    def _on_line(self, line: str) -> None:
        if line.strip():
            chunk = self._parsed(line)
            self._add(chunk.get("message") or {}, chunk.get("eval_count"))
            self.ended = chunk.get("done") is True
