"""What the command line sends to the rig."""

from pydantic import BaseModel

from testbed.load.workload import Workload
from testbed.scenario.plan import Condition
from testbed.scenario.traces import Trace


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
