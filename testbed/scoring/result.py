"""`result.json`. Times count from the scenario's time zero; numbers are seconds, bytes and fractions."""

from typing import Literal

from pydantic import BaseModel

from testbed.errors import ExitCode
from testbed.scoring.device_result import ArmCheckResult, SiteResult
from testbed.scoring.remark import Prose, Remark
from testbed.spec.card import Application
from testbed.spec.profile import Profile

Verdict = Literal["pass", "fail", "inconclusive"]
Status = Literal["complete", "interrupted", "start_failed", "broken", "cut_off", "not_run"]


class Scores(BaseModel):
    """What happened in some stretch of a condition."""

    requests: int
    outcomes: dict[str, int]
    checked: int = 0  # Answers that were held to an expected one,
    unchecked: int = 0  # and those that count as right for lack of one.
    metrics: dict[str, float | None]
    at_least: dict[str, float]  # Metrics known only by a lower bound, and that bound.
    at_most: dict[str, float] = {}  # An upper bound, for the null metrics that have one.
    unmeasured: dict[str, str]  # Why each null metric is null.
    intervals: dict[str, tuple[float, float | None]] = {}  # At 95%. None: no upper end is known.
    board_ranges: dict[str, tuple[float, float]] = {}  # Where each time is likely to lie on the real board.


class FaultResult(Scores):
    name: str
    fault: str
    start: float
    end: float | None
    generated: bool
    touched: dict[str, int]
    met_traffic: bool = True  # If not, it tested nothing.


class StepResult(Scores):
    """One step or turn, over the requests that got as far as it."""

    name: Prose


class LoadResult(BaseModel):
    score: str | None  # None where no row had an `expected`.
    correct: str | None
    deadline: float
    against: Literal["expected", "reference"] = "expected"
    perturbations: list[str] = []  # In words, such as "noise at 5 dB SNR".
    steps: list[StepResult] = []


class WorstGroup(BaseModel):
    """The subgroup with the lowest `success_rate`. Its numbers are in `groups`."""

    field: Prose
    value: Prose


class Slice(BaseModel):
    """One of the equal parts of the timeline strip."""

    start: float
    outcomes: dict[str, int]
    faults: list[str]


class ConditionResult(Scores):
    status: Status
    detail: Prose | None
    duration: float
    emulated: bool  # Its timing is qemu's, not the device's.
    faults: list[FaultResult]
    during: dict[str, Scores]  # The occurrences that share a name, pooled.
    after: dict[str, Scores] = {}  # The calm that followed them.
    sites: dict[str, SiteResult]
    loads: dict[str, LoadResult]
    strip: list[Slice]
    groups: dict[str, dict[str, Scores]] = {}  # By `group_by` field, then by its value.
    unplayed: dict[str, list[str]] = {}  # By field, groups that are known to have had no request.
    worst_group: WorstGroup | None = None

    def within(self, during: str | None, after: str | None) -> Scores:
        """A gate's window."""
        return self.during[during] if during else self.after[after] if after else self


class Reason(BaseModel):
    """Where the time or the failures that failed a gate came from."""

    kind: str  # `unknown` where the record does not show it.
    text: Prose
    service: str | None = None
    link: str | None = None
    step: Prose | None = None
    fault: Prose | None = None
    share: float | None = None  # Of the requests that count against the gate.
    since: float | None = None  # When the first of those was scheduled.


class GateResult(BaseModel):
    condition: str
    text: str
    metric: str
    during: str | None
    after: str | None = None
    group: Prose | None = None  # For a `for each` gate, the subgroup that came off worst, as `field=value`.
    verdict: Verdict
    value: float | None
    at_least: float | None = None
    at_most: float | None = None
    reason: str | None = None
    voided_by: list[str] = []  # The kinds of the doubts that it rests on, which make it inconclusive.
    why: list[Reason] = []  # If it failed. The weightiest comes first.


class Dimension(BaseModel):
    score: int | None  # None: unmeasured.
    weight: float
    formula: str
    working: Prose  # The formula with this run's numbers, or why it is unmeasured.


class Suitability(BaseModel):
    """Scores run from 0 to 100, rounded down. They compare only within an application and a profile."""

    score: int  # The lesser of `mean` and `ceiling`.
    mean: int  # Over the measured dimensions, by weight.
    ceiling: int  # The share of requests that succeeded.
    application: Application
    failed_gates: int
    trusted: bool  # False where the run has a doubt.
    dimensions: dict[str, Dimension]

    @property
    def unmeasured(self) -> list[str]:
        return [name for name, dimension in self.dimensions.items() if dimension.score is None]


RULES_VERSION = 3  # Raised whenever a metric comes to mean something else.


class Result(BaseModel):
    format: int = 1
    rules_version: int = 1
    verdict: Verdict
    status: Literal["complete", "interrupted", "broken"]
    name: str
    run_id: str
    seed: int
    profile: Profile
    conditions: dict[str, ConditionResult]
    gates: list[GateResult]
    arm_check: ArmCheckResult | None
    findings: list[Remark]
    doubts: list[Remark]
    notes: list[Remark]
    suitability: Suitability | None = None
    files_left: list[str] = []  # The user's own that the services made, changed or removed.

    @property
    def exit_code(self) -> ExitCode:
        if self.status != "complete":
            return ExitCode.INTERRUPTED if self.status == "interrupted" else ExitCode.BROKEN
        codes = {"pass": ExitCode.PASS, "fail": ExitCode.FAIL, "inconclusive": ExitCode.INCONCLUSIVE}
        return codes[self.verdict]
