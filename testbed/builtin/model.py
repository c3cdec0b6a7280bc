"""The stand-in model. It computes nothing, and keeps the timing that it is given."""

import asyncio
import hashlib
import json
import math
import re
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from typing import Any

from testbed.builtin.asking import TOOL, Asked, Tool
from testbed.builtin.examples import Example
from testbed.builtin.questions import Questions
from testbed.builtin.refusals import Refusal
from testbed.wire.stand_ins import Settings, remark

_DIMENSIONS, _MOST_DIMENSIONS, _MOST_INPUTS = 384, 8192, 2048
_TOKEN = re.compile(r"\s*\S+")
_PROMPT = re.compile(r"\{\{ *prompt *\}\}")
_numbers = count(1)


@dataclass(frozen=True)
class Answer:
    """Text; or, with `tool`, the JSON of its arguments."""

    tokens: list[str]
    tool: str | None
    is_cut: bool  # By the request's limit.
    read: int  # Tokens.
    first_due: float
    interval: float
    number: int = field(default_factory=_numbers.__next__)
    created: int = field(default_factory=lambda: int(time.time()))

    @property
    def text(self) -> str:
        return "".join(self.tokens)

    @property
    def arguments(self) -> Any:
        return json.loads(self.text)

    @property
    def written(self) -> int:
        return len(self.tokens)

    async def paced(self) -> AsyncIterator[str]:
        for number, token in enumerate(self.tokens):
            await self._await_token(number)
            yield token

    async def finished(self) -> None:
        await self._await_token(max(len(self.tokens) - 1, 0))

    async def _await_token(self, number: int) -> None:
        await asyncio.sleep(self.first_due + number * self.interval - time.monotonic())


class Model:
    def __init__(self, settings: Settings) -> None:
        self._name, self._simulation = settings["name"], settings["simulation"]
        self._questions = Questions(settings["script"].get("answers", {}))

    def answer(self, asked: Asked) -> Answer:
        """Its clock starts now."""
        first_due = time.monotonic() + self._simulation["ttft"]
        known = self._known_answer(asked)
        text = _PROMPT.sub(lambda _: asked.prompt, self._simulation["reply"]) if known is None else known
        if tool := self._tool_to_call(asked):
            # Apps force a call to get an answer as JSON. Any other call is for what the user asked.
            text = _json_for(tool.schema, known if known and asked.must_call else asked.prompt)
        elif asked.schema is not None:
            text = _json_for(asked.schema, text)
        whole = _TOKEN.findall(text)
        tokens = whole if tool else whole[: asked.limit]
        interval = 1 / self._simulation["tokens_per_second"]
        return Answer(tokens, tool and tool.name, tokens != whole, asked.tokens, first_due, interval)

    def _known_answer(self, asked: Asked) -> str | None:
        """Earlier turns hold earlier questions, so only the last and the instructions are searched."""
        instructions = [text for role, text in asked.messages if role in ("system", "developer")]
        for text in (asked.prompt, *instructions):
            if (answer := self._questions.answer_in(text)) is not None:
                return answer
        if self._questions:
            _note_unknown_question(self._name)
        return None

    def _tool_to_call(self, asked: Asked) -> Tool | None:
        has_called = any(message.role == TOOL for message in asked.messages[-1:])
        if not asked.must_call and (has_called or not self._simulation["tool_calls"]):
            return None
        wanted = set(_words(asked.prompt))
        return max(
            asked.tools,
            key=lambda tool: len(wanted.intersection(_words(f"{tool.name} {tool.description}"))),
            default=None,
        )

    async def embed(self, given: object, size: int | None) -> tuple[list[list[float]], int]:
        """A vector for each of the texts, and the tokens read."""
        due = time.monotonic() + self._simulation["ttft"]
        is_one = isinstance(given, str) or (isinstance(given, list) and given and isinstance(given[0], int))
        inputs = [given] if is_one else given
        if not isinstance(inputs, list) or not 0 < len(inputs) <= _MOST_INPUTS:
            raise Refusal(f"`input` must be text, or a list of up to {_MOST_INPUTS} texts")
        if (size or 0) > _MOST_DIMENSIONS:
            raise Refusal(f"`dimensions` is at most {_MOST_DIMENSIONS}")
        texts = [_words(str(text)) for text in inputs]
        vectors = [_embedding(words, size or _DIMENSIONS) for words in texts]
        await asyncio.sleep(due - time.monotonic())
        return vectors, sum(map(len, texts))


@cache  # Once is enough.
def _note_unknown_question(name: str) -> None:
    detail = (
        f"{name} was sent prompts that hold no question of the dataset, and gave them its `reply`, "
        "so fewer answers than its `accuracy` may be right"
    )
    remark("note", "unknown_question", detail)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _json_for(schema: dict[str, Any], text: str) -> str:
    try:
        return json.dumps(Example(schema, text).value, ensure_ascii=False)
    except (TypeError, ValueError, LookupError, OverflowError) as error:
        raise Refusal("the request holds a JSON Schema that is not valid") from error


def _embedding(words: list[str], size: int) -> list[float]:
    """Hashed word counts, so that texts which share words lie close and retrieval still finds something."""
    vector = [0.0] * size
    for word in words or [""]:
        vector[int.from_bytes(hashlib.blake2b(word.encode(), digest_size=4).digest()) % size] += 1
    length = math.hypot(*vector)
    return [value / length for value in vector]
