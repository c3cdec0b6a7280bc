"""What the command line sends to the rig."""

from pydantic import BaseModel

from testbed.plan import Condition
from testbed.spec.prepare import PrepareStep
from testbed.spec.traces import Trace
from testbed.workload.workload import Workload


class Image(BaseModel):
    id: str
    arch: str
    emulated: bool = False


class Job(BaseModel):
    seed: int
    folder: str
    condition: Condition
    workloads: list[Workload]
    images: dict[str, Image]
    traces: dict[str, Trace]
    prepare: list[PrepareStep] = []  # Only for the rig that fills the volumes.
    prepared: dict[str, str] = {}  # The engine's name for each volume that was filled.
    is_remote: bool = False  # The engine lacks the user's files.
