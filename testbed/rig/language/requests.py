"""What a call asks of a model, in any of the dialects that Ollama and llama-server speak."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from testbed.rig.language.vocabulary import Token, Vocabulary

_WRITING = "api/generate api/chat completion completions chat/completions infill messages responses"
_EMBEDDING = "api/embed api/embeddings embedding embeddings rerank reranking"
_UNTIMED = ("audio/", "images/")
_OPENAI_STREAMS = ("v1/completions", "v1/chat/completions")
_INPUTS = ("input_prefix", "input_suffix", "prompt", "suffix", "content", "query", "documents")
_MEDIA_KEYS = ("images", "image_url", "image_data", "input_audio", "multimodal_data", "source")
_LIMITS = ("num_predict", "n_predict", "max_tokens", "max_completion_tokens", "max_output_tokens")
_RELOADING = ("num_ctx", "num_batch", "num_gpu", "num_thread", "use_mmap")
_TURN: list[Token] = [-1] * 4  # About what a chat template puts between two messages.


def computes(target: str) -> bool:
    """Whether a POST to this path runs a model."""
    path = _path(target).removeprefix("v1/")
    return path in _WRITING.split() or path in _EMBEDDING.split() or path.startswith(_UNTIMED)


def _path(target: str) -> str:
    return target.partition("?")[0].strip("/")


def texts_in(value: Any) -> Iterator[str | int]:
    """The text of a message, a list of them or their parts. Numbers in a list are tokens."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from [item] if isinstance(item, int) else texts_in(item)
    elif isinstance(value, dict):
        for key in ("thinking", "reasoning", "reasoning_content", "content", "text", "output"):
            yield from texts_in(value.get(key))
        if value.get("tool_calls"):
            yield json.dumps(value["tool_calls"], ensure_ascii=False)


def _holds_media(value: Any) -> bool:
    if isinstance(value, dict):
        return any(value.get(key) for key in _MEDIA_KEYS) or _holds_media(value.get("content"))
    return isinstance(value, list) and any(map(_holds_media, value))


@dataclass(frozen=True)
class Request:
    path: str
    body: dict[str, Any]

    @classmethod
    def read(cls, target: str, content: bytes) -> "Request":
        """Where the content is no JSON object, `body` is empty."""
        try:
            body = json.loads(content)
        except (ValueError, RecursionError):
            body = None
        return cls(_path(target), body if isinstance(body, dict) else {})

    @property
    def model(self) -> str:
        return str(self.body.get("model", ""))

    @property
    def embeds(self) -> bool:
        return self.path.removeprefix("v1/") in _EMBEDDING.split()

    @property
    def has_media(self) -> bool:
        parts = [self.body, *(self.body.get(key) for key in ("messages", "input", "prompt"))]
        return self.path.removeprefix("v1/").startswith(_UNTIMED) or _holds_media(parts)

    @property
    def is_empty(self) -> bool:
        """Ollama then only loads the model, or unloads it."""
        return not any(self.body.get(key) for key in ("messages", "input", *_INPUTS))

    @property
    def options(self) -> dict[str, int]:
        """Those for which Ollama loads the model again when they change."""
        given = self.body.get("options")
        given = given if isinstance(given, dict) else {}
        return {name: given[name] for name in _RELOADING if isinstance(given.get(name), int)}

    @property
    def streams(self) -> bool:
        return not self.embeds and bool(self.body.get("stream", self.path.startswith("api/")))

    @property
    def most_tokens(self) -> int:
        """Of its reply."""
        options = self.body.get("options")
        given = self.body | (options if isinstance(options, dict) else {})
        limits = (given.get(key) for key in _LIMITS)
        return 1 if self.embeds else next((n for n in limits if isinstance(n, int) and n > 0), sys.maxsize)

    @property
    def declines_usage(self) -> bool:
        """It is for a stream that Ollama would end without its counts."""
        options = self.body.get("stream_options") or {}
        is_silent = isinstance(options, dict) and not options.get("include_usage")
        return self.path in _OPENAI_STREAMS and self.body.get("stream") is True and is_silent

    def for_the_host(self, cores: int) -> bytes | None:
        """What to ask Ollama instead, if anything. With more threads than cores it would all but stop."""
        changes: dict[str, object] = {}
        if self.declines_usage:
            changes["stream_options"] = (self.body.get("stream_options") or {}) | {"include_usage": True}
        if self.options.get("num_thread", 0) > cores:
            changes["options"] = self.body["options"] | {"num_thread": cores}
        return json.dumps(self.body | changes).encode() if changes else None

    @property
    def inputs(self) -> int:
        """The texts to embed or to rank, each of which is read by itself."""
        listed = next(filter(None, map(self.body.get, ("input", "documents", "content"))), None)
        has_several = self.embeds and isinstance(listed, list) and not isinstance(listed[0], int)
        return len(listed or ()) if has_several else 1

    def tokens(self, vocabulary: Vocabulary, system: str, *, has_template: bool) -> list[Token]:
        """`system` is the model's own, which stands where the request has none."""
        body = self.body
        listed = body.get("messages") or body.get("input")
        messages = listed if isinstance(listed, list) else []
        is_chat = not (self.embeds or body.get("raw")) and (self.path == "api/generate" or bool(messages))
        has_system = any(isinstance(each, dict) and each.get("role") == "system" for each in messages)
        opening = body.get("system") or body.get("instructions") or system * (is_chat and not has_system)
        tools = body.get("tools") and json.dumps(body["tools"], ensure_ascii=False, separators=(",", ":"))
        turns = [opening, tools, *(messages or [body.get("input")]), *(body.get(key) for key in _INPUTS)]
        between = _TURN if is_chat and has_template else []
        tokens: list[Token] = list(texts_in(body.get("context")))
        for turn in filter(None, turns):
            tokens += between
            for text in texts_in([turn]):
                tokens += [text] if isinstance(text, int) else vocabulary.split(text)
        return tokens + between
