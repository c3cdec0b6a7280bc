"""The lines of `history.jsonl`.

`t` is seconds since the rig began this condition. The `timeline` event's `t` is time zero of the scenario:
a request's `at` and a fault's planned times count from it. Counters are totals since the rig began.
"""

from typing import Literal, NotRequired, TypedDict

from testbed.history.calls import CallsEvent, HandshakesEvent, UnwatchedEvent
from testbed.history.devices import LimitsEvent, UsageEvent
from testbed.history.exchanges import ExchangeEvent
from testbed.history.generations import GenerationEvent
from testbed.history.names import LookupsEvent, UndeclaredAddressEvent
from testbed.history.requests import RequestEvent
from testbed.history.traffic import TrafficEvent

Phase = Literal["starting", "setup", "warmup", "load", "draining", "verify", "stopping"]


class PhaseEvent(TypedDict):
    type: Literal["phase"]
    t: float
    phase: Phase


class TimelineEvent(TypedDict):
    """Written before the first request, so its `t` lies a little ahead."""

    type: Literal["timeline"]
    t: float
    scheduled: dict[str, int]  # By load, warm-up aside.


class ServiceEvent(TypedDict):
    """`started` is the first start; `restarted` is any later one. A `cause` of `fault` was the timeline's."""

    type: Literal["service"]
    t: float
    service: str
    site: str
    event: Literal["started", "ready", "exited", "restarted", "oom_killed"]
    cause: NotRequired[Literal["fault", "policy", "oom", "illegal_instruction", "emulator_crash", "itself"]]
    exit_code: NotRequired[int]


class LogEvent(TypedDict):
    """Saved in `logs/SERVICE.log`, after its `t`, and not in the history."""

    type: Literal["log"]
    t: float
    service: str
    line: str


class FaultEvent(TypedDict):
    type: Literal["fault"]
    t: float
    id: int  # The plan's `Fault.id`.
    event: Literal["start", "end", "failed"]
    touched: NotRequired[dict[str, int]]  # At its end: `packets`, `processes`, `connections`, `calls`...
    detail: NotRequired[str]


class WritesEvent(TypedDict):
    """What a `verify` found, once at the end."""

    type: Literal["writes"]
    t: float
    url: str
    within: float
    loads: NotRequired[list[str]]  # Those that share this `verify`.
    before: NotRequired[dict[str, int]]  # The count of each id that was there before the first request.
    # The `t` at which each id was first seen to have come, and its count at the end.
    arrived: dict[str, tuple[float, int]]
    problem: str | None  # Why the last look told nothing.


class UnplayedEvent(TypedDict):
    """For fields of `for each` gates, the subgroups of a load's dataset that its schedule never reaches."""

    type: Literal["unplayed"]
    t: float
    fields: dict[str, list[str]]


class RemarkEvent(TypedDict):
    """A `doubt` voids the gates that rest on it. A `note` only qualifies its numbers."""

    type: Literal["doubt", "note"]
    t: float
    kind: str
    detail: str
    service: NotRequired[str]


class EndEvent(TypedDict):
    """The last line. A history without it was cut off."""

    type: Literal["end"]
    t: float
    status: Literal["complete", "interrupted", "start_failed", "broken"]
    detail: NotRequired[str]  # For `start_failed`, it ends with the service's last log lines.


Event = (
    PhaseEvent
    | TimelineEvent
    | RequestEvent
    | ServiceEvent
    | LogEvent
    | ExchangeEvent
    | FaultEvent
    | LimitsEvent
    | UsageEvent
    | GenerationEvent
    | TrafficEvent
    | CallsEvent
    | HandshakesEvent
    | LookupsEvent
    | UndeclaredAddressEvent
    | UnwatchedEvent
    | WritesEvent
    | UnplayedEvent
    | RemarkEvent
    | EndEvent
)
