"""The values that the search and the players exchange, and that `trials.jsonl` holds."""

import json
from collections.abc import Iterable
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, JsonValue

from testbed.scoring.remark import Prose

STARTS = "it starts"  # Stands among the gates, though every run is held to it unasked.
SHORTEST_FAULT = 0.1

Purpose = Literal["scout", "quiet", "single", "pair", "timing", "variation", "again", "shrink"]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Step(_Frozen):
    """A move at its time."""

    move: str
    strength: float  # Within its ranges, from 0, the softest, to 1.
    at: float
    lasts: float

    @property
    def end(self) -> float:
        return round(self.at + self.lasts, 2)

    def between(self, start: float, end: float) -> Self:
        times = {"at": round(max(0, start), 2), "lasts": round(max(SHORTEST_FAULT, end - start), 2)}
        return self.model_copy(update=times)


class Schedule(_Frozen):
    steps: tuple[Step, ...]  # In order of their start.
    duration: float


def in_order(steps: Iterable[Step]) -> tuple[Step, ...]:
    return tuple(sorted(steps, key=lambda step: step.at))


class Trial(BaseModel):
    number: int
    purpose: Purpose
    schedule: Schedule
    timeline: list[dict[str, JsonValue]]  # The steps, as a scenario's file has them.
    gates: list[str]

    @property
    def may_end_early(self) -> bool:
        """What a failure's file is said to do must have been seen in full."""
        return self.purpose not in ("quiet", "shrink")


class Route(_Frozen):
    """A port that one service was seen to call on another."""

    caller: str
    service: str
    port: int
    is_http: bool


class Moment(_Frozen):
    """When a service did something that it seldom does."""

    at: float
    service: str
    called: str | None = None


class Behaviour(BaseModel):
    """What a system did in a trial, as far as that leads the search."""

    routes: list[Route] = []
    calls: dict[str, int] = {}  # By the service that was called.
    signs: list[int] = []  # A checksum of each distinct thing that was seen.
    moments: list[Moment] = []
    resumed: float = 0  # How long after the last fault a service that had failed was called with success.
    cores: float = 0  # That its services kept busy under the load.
    touched: list[bool] = []  # Whether each fault met anything.


class Ruling(BaseModel):
    """What a trial says of the system."""

    broken: dict[str, Prose] = {}  # Each gate that failed, and was fair to ask; with what was measured.
    held: list[str] = []
    unjudged: dict[str, Prose] = {}  # With the reason.
    unfinished: list[str] = []  # Those of them that were going badly when the trial ended.
    doubts: dict[str, Prose] = {}  # By kind.
    notes: list[Prose] = []
    is_marginal: bool = False  # What failed is a time or a share, which a crowded host could have tipped.
    ended_early: bool = False
    recovery: float = 0  # Seconds, where it was seen.
    behaviour: Behaviour = Behaviour()
    played: float = 0  # Seconds of load.
    took: float = 0  # Seconds on the clock, with starting and scoring.

    @property
    def is_in_doubt(self) -> bool:
        return bool(self.doubts) and not self.broken


class Played(BaseModel):
    trial: Trial
    ruling: Ruling
    ended: float = 0  # Seconds into the exploration, over all the times that it was started.

    def as_line(self) -> str:
        return json.dumps(self.model_dump(mode="json", exclude_defaults=True), separators=(",", ":")) + "\n"
