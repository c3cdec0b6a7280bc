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


class ServiceWork(TypedDict):
    """What one service has done so far."""

    cpu: float  # Seconds of the host's CPU time.
    general: float  # Seconds of the board's cores, as the next two are.
    inference: float
    occupied: float  # By a language model that was held to the board's time.
    runtime: str | None  # The one that did most of its inference.


class ServiceUsage(TypedDict):
    """One service's part of its site's usage."""

    cpu: float  # Seconds of the host's CPU time.
    throttled: float  # Seconds for which the kernel held it back, to keep it to the board's pace.
    busy: NotRequired[float]  # Seconds for which it had work for a core, where a pacer watches it.
    memory: int
    reread: int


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
    slowdown: NotRequired[float]  # What its general code is paced by from now on.
    worked: NotRequired[float]  # Seconds for which the board's cores would have, if they were not hot.
    behind: NotRequired[float]  # The part of `busy` that the board would not have needed: the host is slower.
    probe: NotRequired[float]  # Seconds that the host lately took for the probe of general code,
    product_probe: NotRequired[float]  # and for that of inference.
    services: NotRequired[dict[str, ServiceWork]]  # Where each kind of work has its own pace.
    by_service: NotRequired[dict[str, ServiceUsage]]
