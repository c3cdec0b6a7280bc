"""What the rig and the pacer say to each other."""

from typing import TypedDict


class SiteToPace(TypedDict):
    path: str  # Of its cgroup.
    unified: bool
    cpus: list[int]
    slowdown: float
    slowed: bool  # At any time, by its hardware or by a fault.


class PacerSetup(TypedDict):
    sites: dict[str, SiteToPace]


class PaceOrder(TypedDict):
    """From now on the site is paced by `slowdown`."""

    site: str
    slowdown: float
    # Services that something else holds to the board's time. Each runs unpaced, and takes this many of the
    # board's cores from the others, whether or not it is computing on the host.
    occupied: dict[str, int]


class Paced(TypedDict):
    """A site's totals so far."""

    busy: float
    starved: float
    resets: int
    loses_track: bool
    probe: float
