"""Finds the text, the error and the ending in an event's JSON, under the keys in common use."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from testbed.grading import reasoning
from testbed.history.requests import Finish

TOKEN_KEYS = ("choices", "candidates", "delta", "token", "chunk", "textDelta")
TEXT_KEYS = (
    *TOKEN_KEYS,
    *(
        "content",
        "text",
        "answer",
        "response",
        "textResponse",
        "parts",
        "output",
        "outputs",
        "reply",
        "completion",
    ),
    *("generated_text", "result", "data", "message"),
)
_DEEPEST = 6
_NOT_THE_ASSISTANT = ("user", "human", "system", "tool")
_WRAPPERS = frozenset({"delta", "details", "response_metadata", "data", "usage", "completion_tokens_details"})
_REASON_KEYS = frozenset({"finish_reason", "finishReason", "done_reason", "stop_reason", "stop_type"})
_COUNT_KEYS = frozenset(
    {"completion_tokens", "completionTokens", "output_tokens", "eval_count", "generated_tokens"}
)
_FLAGS = frozenset({"done", "stop", "finished", "is_finished", "end", "close"})
_TELLING = _WRAPPERS | _REASON_KEYS | _COUNT_KEYS | _FLAGS | reasoning.KEYS
_TELLING |= {"choices", "candidates", "message", "response", "reasoning_tokens", "incomplete_details"}
_FAILED = ("error", "failed", "abort", "aborted", "cancelled", "insufficient_system_resource")
_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("length", "max_tokens", "limit", "model_length", "max_output_tokens"), "length"),
    **dict.fromkeys(("content_filter", "safety", "recitation", "refusal"), "filtered"),
}


class Text(NamedTuple):
    piece: str
    top: str = ""  # The event's key under which it lies.
    holder: Any = None  # The object or list that has it, and
    key: Any = None  # where.


def text_in(value: Any, keys: Sequence[str] = TEXT_KEYS, depth: int = 0) -> Text | None:
    """Text that is empty still says where the answer goes, so the search stops there."""
    if depth > _DEEPEST:
        return None
    if isinstance(value, list):
        found = [text for part in value if (text := text_in(part, depth=depth + 1))]
        return found[0]._replace(piece="".join(text.piece for text in found)) if found else None
    if not isinstance(value, dict) or _is_not_the_answer(value, depth):
        return None
    if depth and (said := value.get("refusal") or _tool_calls(value)):
        return Text(f"{value.get('content') or ''}{said}", "content", value, "content")
    for key in keys:
        if key in value:
            inner = value[key]
            if key in ("choices", "candidates") and isinstance(inner, list):
                inner = _first_choice(inner)
            if isinstance(inner, str):
                return Text(inner, key, value, key)
            if isinstance(inner, list) and inner and isinstance(inner[0], str):
                return Text(inner[0], key, inner, 0) if key == "text" else None
            if text := text_in(inner, depth=depth + 1):
                return text._replace(top=key)
    return None


def _is_not_the_answer(part: dict[str, Any], depth: int) -> bool:
    kind = str(part.get("type"))
    is_aside = (
        part.get("thought") is True or part.get("special") is True or kind.startswith(("think", "reason"))
    )
    return (bool(depth) and is_aside) or part.get("role", kind) in _NOT_THE_ASSISTANT


def _first_choice(choices: list[Any]) -> Any:
    return next((choice for choice in choices if isinstance(choice, dict) and not choice.get("index")), None)


def _tool_calls(message: dict[str, Any]) -> str:
    """A call of a tool is content too."""
    text = ""
    calls = message.get("tool_calls")
    for call in calls if isinstance(calls, list) else ():
        function = call.get("function") if isinstance(call, dict) else None
        if not isinstance(function, dict):
            continue
        name, arguments = (function.get(key) or "" for key in ("name", "arguments"))
        text += f"{name} " * bool(name) + (arguments if isinstance(arguments, str) else json.dumps(arguments))
    return text


class Status:
    """What one event says of the stream as a whole."""

    reason: str | None = None  # Why the model stopped, in the server's word.
    is_done: bool | None = None  # False promises that a later event will say True.
    tokens: int | None = None
    has_reasoned = False

    def __init__(self, value: Any) -> None:
        self._read(value, 0)

    @property
    def has_failed(self) -> bool:
        return self.reason in _FAILED

    @property
    def finish(self) -> Finish | None:
        return _FINISHES.get(self.reason, "stop") if self.reason else None

    def _read(self, part: Any, depth: int) -> None:
        if not isinstance(part, dict) or depth > _DEEPEST:
            return
        for key in sorted(part.keys() & _TELLING):
            inner = part[key]
            if key in _REASON_KEYS:
                if isinstance(inner, str) and inner.lower() not in ("", "null", "none"):
                    self.reason = self.reason or inner.lower().replace("-", "_")
            elif key == "incomplete_details" and isinstance(inner, dict):
                self.reason = str(inner.get("reason"))
            elif key in _FLAGS:
                if isinstance(inner, bool) and not depth:
                    self.is_done = inner or bool(self.is_done)
            elif key in _COUNT_KEYS:
                self.tokens = inner if type(inner) is int and 0 < inner < 2**31 else self.tokens
            elif key in reasoning.KEYS or key == "reasoning_tokens":
                self.has_reasoned |= bool(inner)
            else:
                self._read(_first_choice(inner) if isinstance(inner, list) else inner, depth + 1)


def error_in(value: Any) -> str | None:
    if not isinstance(value, dict):
        return None
    for part in (value, value.get("data")):
        if isinstance(part, dict):
            code = part.get("code") or part.get("status_code")
            if (
                part.get("error")
                or part.get("status") in _FAILED
                or (type(code) is int and 400 <= code < 600)
            ):
                return message_in(part)
    return None


def message_in(error: Any, depth: int = 0) -> str:
    if isinstance(error, dict) and depth < _DEEPEST:
        for key in ("error", "errorText", "message", "detail", "data"):
            if error.get(key) and error[key] is not True:
                return message_in(error[key], depth + 1)
    return str(error)
