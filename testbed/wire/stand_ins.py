"""What a stand-in is told, and how it adds to the history."""

import json
from typing import Literal, TypedDict

from testbed.history.exchanges import Exchange

# A line of output that starts so is an event, with no `t`. Only the testbed's own programs are read that way.
EVENT_MARK = b"\x1e"


class Script(TypedDict, total=False):
    """What a stand-in answers from, read from the user's files."""

    answers: dict[str, str]  # By question.
    exchanges: list[Exchange]
    ignore: list[str]  # The parts of a request that need not match its recording.


class Simulation(TypedDict):
    ttft: float
    tokens_per_second: float
    reply: str
    slots: int | None
    queue: int
    rate_limit: float | None
    tool_calls: bool


class Settings(TypedDict):
    name: str
    host: str
    ports: list[int]
    simulation: Simulation
    script: Script


def tell(event: object) -> None:
    print(EVENT_MARK.decode() + json.dumps(event), flush=True)


def remark(weight: Literal["doubt", "note"], kind: str, detail: str) -> None:
    tell({"type": weight, "kind": kind, "detail": detail})
