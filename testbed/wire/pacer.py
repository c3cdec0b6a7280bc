"""What the rig and the pacer say to each other."""

from typing import TypedDict

from testbed.history.devices import ServiceWork
from testbed.spec.board import Ratios
from testbed.spec.work import Work


class Probed(TypedDict):
    """The seconds that the host takes for a moment's fixed work of each kind."""

    general: float
    inference: float


class Modelled(TypedDict):
    ratios: Ratios
    probed: Probed  # When those were measured.


class ServiceToPace(TypedDict):
    path: str  # Of its cgroup.
    work: Work | None


class SiteToPace(TypedDict):
    path: str
    unified: bool
    cpus: list[int]  # The host's, on which it runs.
    cores: int  # The board's, which may be more.
    services: dict[str, ServiceToPace]
    other_work: str | None  # The cgroup of `pressure` faults.
    slowdown: float  # For all code, where there is no `model`.
    model: Modelled | None
    slowed: bool  # At any time, by its hardware or by a fault.


class PacerSetup(TypedDict):
    sites: dict[str, SiteToPace]


class PaceOrder(TypedDict):
    """What holds for a site from now on."""

    site: str
    heat: float  # Its cores are this many times slower than usual.
    # Services that something else holds to the board's time. Each runs unpaced, and takes this many of the
    # board's cores from the others, whether or not it is computing on the host.
    occupied: dict[str, int]


class Paced(TypedDict):
    """A site's totals so far. `UsageEvent` says what they are."""

    busy: float
    worked: float
    starved: float
    behind: float
    services: dict[str, ServiceWork]
    busy_by_service: dict[str, float]
    resets: int
    loses_track: bool
    is_sampled: bool  # The kernel lets the pacer see what the threads are executing.
    probed: Probed | None
