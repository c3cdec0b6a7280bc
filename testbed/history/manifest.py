"""`manifest.json`: what is needed to score a run again, and to repeat it."""

from typing import Literal, Self

from pydantic import BaseModel

from testbed.plan import Condition, Plan
from testbed.spec.gates import Gate
from testbed.spec.load import Load

FORMAT = 2
ARM_CHECK = "arm-check"


class ArmCheck(BaseModel):
    """The replay on the ARM build. It was played, in the folder `arm-check`, if it has a `condition`."""

    condition: Condition | None = None
    arch: str = "arm64"
    missing: dict[str, str] = {}  # Services with no ARM build, and why.
    skipped: str | None = None  # Why it could not be tried here, through no fault of the system's.


class Rescored(BaseModel):
    """Of a run whose plan was changed after it was played."""

    keys: list[str] = []
    notes: list[str] = []
    # By condition, as they were played. They decided what its history keeps.
    loads: dict[str, list[Load]]
    gates: dict[str, list[Gate]]

    @classmethod
    def of_nothing(cls, plan: Plan) -> Self:
        played = plan.conditions.items()
        return cls(loads={name: c.loads for name, c in played}, gates={name: c.gates for name, c in played})


class Manifest(BaseModel):
    format: int = FORMAT
    run_id: str
    started: str  # ISO 8601, in UTC.
    status: Literal["running", "complete", "interrupted", "broken"] = "running"
    scenario: str
    plan: Plan  # Holds only the conditions that were asked for.
    arm_check: ArmCheck | None = None
    rescored: Rescored | None = None
    images: dict[str, str] = {}  # "CONDITION/SERVICE" to what tells one build of its image from another.
    inputs: dict[str, str] = {}  # Each dataset's or trace's path to its SHA-256.
    files_left: list[str] = []  # The user's own that the services made, changed or removed.
    versions: dict[str, str] = {}
    host: dict[str, str | int | float] = {}
