"""`explore.json`: what an exploration found, and how much it tried."""

from typing import Literal

from pydantic import BaseModel, JsonValue

from testbed.errors import ExitCode
from testbed.scoring.remark import Prose
from testbed.scoring.result import Verdict

CellState = Literal["broke", "held", "met nothing", "in doubt", "not tried"]


class Failure(BaseModel):
    name: str
    sentence: Prose
    file: str  # The scenario that shows it, within the exploration's folder.
    report: str | None  # The run page of one replay, likewise.
    gate: str
    measured: Prose
    timeline: list[dict[str, JsonValue]]  # Empty if the system fails with no fault.
    duration: float
    failed: int  # Of the `replays` of this very scenario.
    replays: int
    is_shrunk: bool  # Otherwise the budget ended first.
    is_a_race: bool = False  # It needs one instant, which another run may miss.
    found_after: float  # Seconds.
    also: list[Prose]  # Other faults that were seen to break it in the same way.


class Cell(BaseModel):
    """One kind of fault on one target."""

    fault: str
    target: str
    state: CellState
    trials: int
    ways: int  # That are in play,
    ways_tried: int
    failures: list[str]


class Exploration(BaseModel):
    format: Literal[1] = 1
    name: Prose
    folder: Prose = ""
    seed: int
    verdict: Verdict
    reason: Prose
    interrupted: bool = False
    gates: list[str]
    failures: list[Failure]
    coverage: list[Cell]
    trials: int
    trials_in_doubt: int
    schedules: dict[int, int]  # The distinct ones that were judged, by their number of faults.
    trial_seconds: float
    seconds: float
    notes: list[Prose]
    salt: str = ""
    fingerprint: str = ""

    @property
    def exit_code(self) -> ExitCode:
        codes = {"pass": ExitCode.PASS, "fail": ExitCode.FAIL, "inconclusive": ExitCode.INCONCLUSIVE}
        return ExitCode.INTERRUPTED if self.interrupted else codes[self.verdict]
