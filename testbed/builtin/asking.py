"""A request to the stand-in model, in no provider's words, and the readers that the providers share."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from testbed.builtin.refusals import Refusal

Json = dict[str, Any]

MODEL = "simulated"
TOOL = "tool"  # The role of a tool's result.


class Message(NamedTuple):
    role: str
    text: str


class Tool(NamedTuple):
    name: str
    description: str
    schema: Json


@dataclass(frozen=True)
class Asked:
    messages: list[Message]
    limit: int | None = None  # Of tokens.
    tools: list[Tool] = field(default_factory=list)  # Those that it may call.
    must_call: bool = False
    schema: Json | None = None  # Of the answer, if that must be JSON.

    @property
    def prompt(self) -> str:
        return next((text for role, text in reversed(self.messages) if role == "user"), "")

    @property
    def tokens(self) -> int:
        return sum(len(message.text.split()) for message in self.messages)


ANY_OBJECT: Json = {"type": "object", "properties": {"answer": {"type": "string"}}}


def parse_body(raw: bytes) -> Json:
    try:
        body = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise Refusal("the body is not JSON") from error
    if not isinstance(body, dict):
        raise Refusal("the body must be a JSON object")
    return body


def count_at(body: Json, key: str) -> int | None:
    value = body.get(key)
    if value is not None and (not isinstance(value, int) or value < 1):
        raise Refusal(f"`{key}` must be a whole number above 0")
    return value


def object_at(body: Json, key: str) -> Json:
    """Empty where it is anything else."""
    value = body.get(key)
    return value if isinstance(value, dict) else {}


def objects_at(body: Json, key: str, *, required: bool = False) -> list[Json]:
    found = body.get(key) or []
    is_list = isinstance(found, list) and all(isinstance(item, dict) for item in found)
    if not is_list or (required and not found):
        raise Refusal(f"`{key}` must be a list of {'one or more ' * required}objects")
    return found


def model_of(body: Json) -> str:
    return str(body.get("model") or MODEL)


def text_of(content: object) -> str:
    """Of a text, a part that has one, or a list of those. Images and the like have none."""
    if isinstance(content, list):
        return " ".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("content") or content.get("parts"))
    return "" if content is None else str(content)


def tools_of(declared: Iterable[Json], *schema_keys: str, only: Iterable[object] = ()) -> list[Tool]:
    """`only` names those of which one must be called, if the request says."""
    tools = [
        Tool(
            str(each["name"]),
            str(each.get("description") or ""),
            next(filter(None, (object_at(each, key) for key in schema_keys)), {}),
        )
        for each in declared
        if each.get("name")
    ]
    names = list(filter(None, only))
    chosen = [tool for tool in tools if not names or tool.name in names]
    if names and not chosen:
        raise Refusal(f"the tool {names[0]!r} is not among the request's tools")
    return chosen
