"""Reads the pieces of a model's reply, and makes the times that they state agree with the board's."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from testbed.rig.language.requests import texts_in

_NUMBER = rb'("(%s)": ?)-?[\d.]+(?:[eE][-+]?\d+)?'
_USAGE = re.compile(rb',"usage":\{[^{}]*\}')
_CREATED = re.compile(rb'("created_at": ?")[^"]*')


@dataclass(frozen=True)
class Piece:
    """A line of NDJSON, a server-sent event, or a whole reply."""

    raw: bytes
    data: dict[str, Any]

    @classmethod
    def read(cls, raw: bytes) -> "Piece":
        try:
            data = json.loads(raw if raw.startswith(b"[") else raw[max(0, raw.find(b"{")) :])
        except (ValueError, RecursionError):
            data = None
        return cls(raw, data if isinstance(data, dict) else {})

    @property
    def text(self) -> str:
        data = self.data
        if str(data.get("type")).endswith(".done"):  # These repeat what came before.
            return ""
        choices = [choice for choice in data.get("choices") or () if isinstance(choice, dict)]
        holders = [data, *choices]
        parts = [*holders, *(each.get(key) for each in holders for key in ("message", "delta"))]
        parts += [data["response"]] if isinstance(data.get("response"), str) else []
        return "".join(text for text in texts_in(parts) if isinstance(text, str))

    def _count(self, *paths: str) -> int | None:
        for path in paths:
            value: Any = self.data
            for key in path.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            if isinstance(value, int):
                return value
        return None

    @property
    def cached(self) -> int | None:
        return self._count("timings.cache_n", "usage.prompt_tokens_details.cached_tokens")

    @property
    def prompt(self) -> int | None:
        """Cached tokens included."""
        if self.cached is not None and (read := self._count("timings.prompt_n")) is not None:
            return self.cached + read
        usual = ("usage.prompt_tokens", "response.usage.input_tokens", "tokens_evaluated")
        if count := self._count("prompt_eval_count", *usual):
            return count
        count = self._count("usage.input_tokens")
        return count and count + (self._count("usage.cache_read_input_tokens") or 0)

    @property
    def written(self) -> int | None:
        usual = ("usage.completion_tokens", "usage.output_tokens", "response.usage.output_tokens")
        return self._count("eval_count", "timings.predicted_n", *usual)

    @property
    def is_only_usage(self) -> bool:
        return self.data.get("choices") == [] and "usage" in self.data


def without_usage(raw: bytes) -> bytes:
    """Once it has been asked for the counts, Ollama puts zeros for them in each piece of a completion."""
    return _USAGE.sub(b"", raw)


def split_stream(unread: bytes, content_type: bytes) -> tuple[list[bytes], bytes]:
    """The whole pieces of a stream, and the rest. A reply that is no stream stays in the rest."""
    if b"event-stream" not in content_type and b"ndjson" not in content_type:
        return [], unread
    end = b"\n" if b"ndjson" in content_type else b"\n\n"
    *whole, rest = unread.split(end)
    return [piece + end for piece in whole], rest


@dataclass(frozen=True)
class Durations:
    total: float
    loading: float
    reading: float
    writing: float
    read: int  # Tokens, as the next is.
    written: int


def restated(piece: Piece, took: Durations) -> bytes:
    """Only the figures change, so the rest is passed on as the server spelled it."""
    figures: dict[str, float] = {}
    if "total_duration" in piece.data:
        seconds = {
            "total": took.total,
            "load": took.loading,
            "prompt_eval": took.reading,
            "eval": took.writing,
        }
        figures |= {f"{name}_duration": max(1, round(value * 1e9)) for name, value in seconds.items()}
    if "timings" in piece.data:
        for name, time, count in (
            ("prompt", took.reading, took.read),
            ("predicted", took.writing, took.written),
        ):
            figures[f"{name}_ms"] = round(1000 * time, 3)
            figures[f"{name}_per_token_ms"] = 1000 * time / max(1, count)
            figures[f"{name}_per_second"] = count / time if time else 0
    raw = piece.raw
    if figures:
        pattern = _NUMBER % "|".join(figures).encode()
        raw = re.sub(pattern, lambda found: found[1] + str(figures[found[2].decode()]).encode(), raw)
    if isinstance(piece.data.get("created_at"), str):
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ").encode()
        raw = _CREATED.sub(lambda found: found[1] + now, raw, count=1)
    return raw
