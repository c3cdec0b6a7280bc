"""What a provider's file gives the server."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import NamedTuple

from testbed.builtin.asking import Json
from testbed.builtin.model import Model

EVENTS = "text/event-stream"


class Call(NamedTuple):
    model: Model
    body: Json
    named: str  # The model that the path names, if it does.
    query: Mapping[str, str]


class Stream(NamedTuple):
    frames: AsyncIterator[str]
    media_type: str = EVENTS


class Route(NamedTuple):
    method: str
    path: str  # A pattern for its end, since gateways and clouds put their own words before it.
    reply: Callable[[Call], Awaitable[Json | Stream]]
    is_work: bool = True  # It takes a slot, and counts against the rate limit.


def data_frame(data: Json) -> str:
    return f"data: {json.dumps(data)}\n\n"


def named_frame(kind: str, **data: object) -> str:
    return f"event: {kind}\n{data_frame({'type': kind} | data)}"
