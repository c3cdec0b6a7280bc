"""What the history says of a site's hardware."""

from typing import Literal, NotRequired, TypedDict


class LimitsEvent(TypedDict):
    """What a site really got, read back from the kernel. Only for sites with hardware and services."""

    type: Literal["limits"]
    t: float
    site: str
    memory: int | None
    reserved: NotRequired[int]  # The part of `memory` that the services did not get.
    cores: int | None
    slowdown: float | None
    methods: dict[str, str]  # How `size`, `speed` and `instruction_set` were obtained, in words.
    emulated: bool  # Its services ran under qemu, so their timing is not the device's.


class UsageEvent(TypedDict):
    """A site with services, about twice a second and once more at the end."""

    type: Literal["usage"]
    t: float
    site: str
    memory: int  # Anonymous memory and mapped files: what the services hold.
    memory_anon: int
    memory_file: int  # All page cache charged to the site, mapped or not.
    memory_peak: int  # The most that the services have held since they started.
    major_faults: int
    cpu: float  # Seconds of the host's CPU time.
    starved: float  # Seconds for which its work waited on the host's other work, beyond its own pacing.
    reread: NotRequired[int]  # Bytes of files that were dropped from memory and read again.
    uncharged: NotRequired[int]  # The part of `memory` that another cgroup pays for, at the least.
    busy: NotRequired[float]  # Seconds for which its cores had work, added over the cores.
    slowdown: NotRequired[float]  # What it is paced by from now on.
    probe: NotRequired[float]  # Seconds that the host lately took for the speed probe.
