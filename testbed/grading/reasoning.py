"""Tells a model's reasoning from its answer."""

import re
from typing import Any

KEYS = frozenset({"reasoning_content", "reasoning", "thinking"})  # Where JSON holds it apart.

_NAME = "(?:think|thinking|thought|reasoning)"
_TAG = re.compile(
    rf"(?P<opening><{_NAME}>|\[THINK\]|<\|channel\|>analysis)"
    rf"|</{_NAME}>|\[/THINK\]|<\|channel\|>final<\|message\|>"
)


def may_hold_reasoning(text: str) -> bool:
    """Quick, as most replies have none. Go writes `<` in JSON as an escape."""
    return "<" in text or "THINK]" in text or "\\u003" in text


def answer_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each part of `text` that is not reasoning."""
    spans: list[tuple[int, int]] = []
    start, opened = 0, None
    for tag in _TAG.finditer(text):
        if tag["opening"]:
            opened = tag.start() if opened is None else opened
        elif opened is not None or not start:  # A chat template may put the opening tag in the prompt.
            spans.append((start, opened or start))
            start, opened = tag.end(), None
    # Reasoning that was cut off is no answer. Further on, a lone tag is only being spoken of.
    is_cut_off = opened is not None and not text[start:opened].strip()
    spans.append((start, start if is_cut_off else len(text)))
    return [(start, end) for start, end in spans if start < end]


def without_reasoning(value: Any) -> Any:
    """Of text, or of each text in a JSON value."""
    if isinstance(value, str):
        spans = answer_spans(value)
        return value if spans == [(0, len(value))] else "".join(value[a:b] for a, b in spans).lstrip()
    if isinstance(value, dict):
        return {key: without_reasoning(inner) for key, inner in value.items()}
    return list(map(without_reasoning, value)) if isinstance(value, list) else value
