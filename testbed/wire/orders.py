"""What the controller tells the rig, and what the rig answers.

Orders are carried out in turn. Each has one answer, which repeats its id. A trial's events come between.
"""

from typing import Annotated, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue, TypeAdapter

from testbed.errors import InputError, RigError, StartError
from testbed.faults.occurrence import Fault
from testbed.spec.prepare import PrepareStep
from testbed.spec.traces import Trace
from testbed.wire.trials import System, Trial


class Done(BaseModel):
    pass


class Ready(BaseModel):
    saved: dict[str, dict[str, JsonValue]]  # What `setup` saved, by site.


class Lifted(BaseModel):
    touched: dict[str, int]


class Opened(BaseModel):
    port: int


class WrittenFile(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    path: str
    content: bytes


class Written(BaseModel):
    left: list[str] = []  # The user's own files that the trial made, changed or removed.
    kept: list[WrittenFile] = []  # What it wrote that did not reach the user's files.


class Removed(BaseModel):
    things: list[str]


class Check(BaseModel):
    name: str
    ok: bool
    detail: str
    remedy: str | None = None


class Checked(BaseModel):
    checks: list[Check]


Value = TypeVar("Value", bound=BaseModel)


class Order(BaseModel, Generic[Value]):
    """A subclass names the type of its answer's value."""

    id: int = 0

    @classmethod
    def value_type(cls) -> type[Value]:
        base = next(base for base in cls.__mro__ if base.__base__ is Order)
        found: type[Value] = base.__pydantic_generic_metadata__["args"][0]  # type: ignore[attr-defined]
        return found


class Up(Order[Done]):
    """Makes what is costly and holds no state. What it shares with the system before it is kept."""

    kind: Literal["up"] = "up"
    system: System


class Play(Order[Done]):
    """Answered when the last request has ended. How it went is in the `end` event, which `reset` writes."""

    kind: Literal["play"] = "play"
    trial: Trial


class Hold(Order[Ready]):
    """Starts a trial with no load and no timeline. It lasts until `reset`."""

    kind: Literal["hold"] = "hold"
    trial: Trial


class Reset(Order[Written]):
    """Ends the trial, and removes all that it made."""

    kind: Literal["reset"] = "reset"
    keep_bytes: int = 0  # Of the files that it wrote.


class EndEarly(Order[Done]):
    """Interrupts the trial that is playing. It alone takes effect as it arrives, and is answered in turn."""

    kind: Literal["end_early"] = "end_early"


class Apply(Order[Done]):
    kind: Literal["apply"] = "apply"
    fault: Fault
    traces: dict[str, Trace] = {}


class Lift(Order[Lifted]):
    kind: Literal["lift"] = "lift"
    fault_id: int


class Open(Order[Opened]):
    """A port on the host's loopback, from which a service is reached as from `site`."""

    kind: Literal["open"] = "open"
    service: str
    port: int
    site: str
    listen: int


class Prepare(Order[Done]):
    """Fills volumes, of which each later trial gets a copy."""

    kind: Literal["prepare"] = "prepare"
    system: System
    steps: list[PrepareStep]


class Emulate(Order[Done]):
    """Lets the engine run ARM programs for as long as the rig lasts."""

    kind: Literal["emulate"] = "emulate"
    arches: list[str]


class Clean(Order[Removed]):
    kind: Literal["clean"] = "clean"


class Doctor(Order[Checked]):
    kind: Literal["doctor"] = "doctor"


AnyOrder = Up | Play | Hold | Reset | EndEarly | Apply | Lift | Open | Prepare | Emulate | Clean | Doctor
ORDERS = TypeAdapter[AnyOrder](Annotated[AnyOrder, Field(discriminator="kind")])

Blame = Literal["input", "system", "rig"]
ERRORS: dict[Blame, type[Exception]] = {"input": InputError, "system": StartError, "rig": RigError}


class Failure(BaseModel):
    blame: Blame
    detail: str

    def error(self) -> Exception:
        return ERRORS[self.blame](self.detail)


class Answer(BaseModel, Generic[Value]):
    answers: int  # The order's id. It comes first, which tells the line from an event's.
    value: Value | None = None
    failure: Failure | None = None


ANSWER_OPENING = b'{"answers":'
FORKING = "forking"  # A rig's last argument, if it is only to fork others.
