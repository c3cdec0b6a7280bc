"""What the rig says to the fork server and to the workers that it forks, and what they say back.

A worker of a load is sent `Prepare`, writes `Ready`, is sent `Begin`, and writes a RequestEvent as each
request ends. It exits with 0 after its last line.
"""

from enum import Enum
from typing import Literal, NotRequired, TypedDict

from pydantic import JsonValue

from testbed.workload.workload import Share

SavedValues = dict[str, JsonValue]  # What `setup` saved, by name.
Saved = dict[str, SavedValues]  # By site.

# Before a gRPC URL, the name under which its descriptors travel with the saved values, in base64.
DESCRIBED = "described "

MOST_DESCRIPTORS = 250  # In one packet. Linux allows 253.


class Role(Enum):
    """A request to the fork server. It is one packet, so none can be left half made.

    Its descriptors are a lifeline; the worker's stdin, stdout and stderr; and a socket in which the worker's
    namespaces wait. On the lifeline the server writes the worker's pid and later its exit code, a packet
    each, in decimal. The worker is killed as soon as the rig shuts the lifeline or closes its stdin.
    """

    OPEN_LOOP = b"open loop"
    LOCUSTFILE = b"locustfile"
    SETUP = b"setup"


class Site(TypedDict):
    namespace: int | None  # A position among the worker's namespaces. None is the fork server's own.
    hosts: dict[str, str]  # Addresses by name, which need no look-up.
    resolver: str | None
    authority: NotRequired[str | None]  # The run's own certificate, in PEM.


class Prepare(TypedDict):
    workloads: list[str]  # Each a Workload, as JSON.
    sites: dict[str, Site]
    trial: str
    warmup: float
    duration: float


class Ready(TypedDict):
    type: Literal["ready"]


class Begin(TypedDict):
    zero: float  # `time.monotonic()` at the timeline's zero.
    saved: Saved
    share: Share


class Busy(TypedDict):
    """An open-loop worker writes this while it is short of CPU."""

    type: Literal["busy"]


HandOver = Literal["hand over"]  # Asked of an open-loop worker that has begun.


class HandedOver(TypedDict):
    share: Share  # Another worker's to play from now on.


class Played(TypedDict):
    """The last line of a locustfile's worker."""

    type: Literal["played"]
    scored: int
    problems: list[str]


class SendStep(TypedDict):
    """The `setup` client answers with `RowSent` after each row, and then `StepSent` or `StepFailed`."""

    step: str  # A SetupStep, as JSON.
    title: str
    id: str
    saved: SavedValues
    site: Site
    # With a row to try it on, the step is a load's, and is not sent: its server is asked to describe it.
    describe_for: NotRequired[SavedValues]


class RowSent(TypedDict):
    type: Literal["row_sent"]


class StepSent(TypedDict):
    type: Literal["step_sent"]
    saved: SavedValues


class StepFailed(TypedDict):
    type: Literal["step_failed"]
    why: str


SetupReport = RowSent | StepSent | StepFailed
