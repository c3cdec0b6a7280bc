"""`result.json`. Times count from the scenario's time zero; numbers are seconds, bytes and fractions."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator

from testbed.errors import ExitCode
from testbed.scenario.profile import Profile

Verdict = Literal["pass", "fail", "inconclusive"]
Status = Literal["complete", "interrupted", "start_failed", "broken", "cut_off", "not_run"]
# A recorded log line or error may hold half of a surrogate pair, which JSON in UTF-8 cannot.
Prose = Annotated[str, BeforeValidator(lambda text: str(text).encode(errors="backslashreplace").decode())]


class Remark(BaseModel):
    """A finding about the system, a doubt about the run, or a note on its numbers."""

    kind: str
    text: Prose
    condition: str | None = None
    service: str | None = None


class Scores(BaseModel):
    """What happened in some stretch of a condition."""

    requests: int
    outcomes: dict[str, int]
    metrics: dict[str, float | None]
    at_least: dict[str, float]  # Metrics known only by a lower bound, and that bound.
    unmeasured: dict[str, str]  # Why each null metric is null.


class FaultResult(Scores):
    name: str
    fault: str
    start: float
    end: float | None
    generated: bool
    touched: dict[str, int]


class SiteResult(BaseModel):
    group: str
    hardware: str | None  # The plan's label.
    memory: int | None = None  # This and the next four are as the rig read them back.
    cores: int | None = None
    slowdown: float | None = None
    methods: dict[str, str] = {}
    emulated: bool = False
    metrics: dict[str, float | None]


class LoadResult(BaseModel):
    score: str | None  # None where no row had an `expected`.
    correct: str | None
    deadline: float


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
    sites: dict[str, SiteResult]
    loads: dict[str, LoadResult]
    strip: list[Slice]


class GateResult(BaseModel):
    condition: str
    text: str
    metric: str
    during: str | None
    verdict: Verdict
    value: float | None
    at_least: float | None = None
    reason: str | None = None


class ArmCheckResult(BaseModel):
    status: Literal["ran", "failed", "unproven", "missing", "skipped"]
    arch: str
    summary: Prose
    requests: int = 0
    compared: int = 0  # Requests that both builds answered by the normal path.
    matching: int = 0
    methods: dict[str, str] = {}


class Result(BaseModel):
    format: int = 1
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

    @property
    def exit_code(self) -> ExitCode:
        if self.status != "complete":
            return ExitCode.INTERRUPTED if self.status == "interrupted" else ExitCode.BROKEN
        codes = {"pass": ExitCode.PASS, "fail": ExitCode.FAIL, "inconclusive": ExitCode.INCONCLUSIVE}
        return codes[self.verdict]
