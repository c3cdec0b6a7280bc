"""The lines of `history.jsonl`.

`t` is seconds since the rig began this condition. The `timeline` event's `t` is time zero of the scenario:
a request's `at` and a fault's planned times count from it. Counters are totals since the rig began.
"""

from typing import Any, Literal, NotRequired, TypedDict


class PhaseEvent(TypedDict):
    type: Literal["phase"]
    t: float
    phase: Literal["starting", "setup", "warmup", "load", "draining", "verify", "stopping"]


class TimelineEvent(TypedDict):
    """Written before the first request, so its `t` lies a little ahead."""

    type: Literal["timeline"]
    t: float
    scheduled: dict[str, int]  # By load, warm-up aside.


class RequestEvent(TypedDict):
    """One scheduled request, raw. Warm-up requests have a negative `at`."""

    type: Literal["request"]
    load: str
    site: str
    id: str  # What `{{ id }}` gave. The same in every condition, so it pairs requests.
    row: int | None  # Its position in the dataset.
    fields: dict[str, Any]  # The row's `input`, `expected` and other fields. `expected` is text or a list.
    at: float  # When it was scheduled.
    lag: float  # How late the generator started it.
    latency: float  # From `at` to its end; the deadline, for a timeout.
    end: Literal["reply", "error", "timeout"]  # `reply`: a whole one arrived in time, whatever its status.
    attempts: int
    error: NotRequired[str]  # Such as "connection refused" or "cut short".
    generator_fault: NotRequired[bool]  # The error was the generator's own, such as running out of sockets.
    status: NotRequired[int]
    headers: NotRequired[dict[str, str]]  # Names are in lower case.
    body: NotRequired[str]
    truncated: NotRequired[bool]  # The reply was whole, but longer than what is recorded.


class ServiceEvent(TypedDict):
    """`started` is the first start; `restarted` is any later one. A `cause` of `fault` was the timeline's."""

    type: Literal["service"]
    t: float
    service: str
    site: str
    event: Literal["started", "ready", "exited", "restarted", "oom_killed"]
    cause: NotRequired[Literal["fault", "policy", "oom", "illegal_instruction", "emulator_crash", "itself"]]
    exit_code: NotRequired[int]


class LogEvent(TypedDict):
    """Saved in `logs/SERVICE.log`, after its `t`, and not in the history."""

    type: Literal["log"]
    t: float
    service: str
    line: str


class FaultEvent(TypedDict):
    type: Literal["fault"]
    t: float
    id: int  # The plan's `Fault.id`.
    event: Literal["start", "end", "failed"]
    touched: NotRequired[dict[str, int]]  # At its end: `packets`, `processes`, `connections`, `calls`...
    detail: NotRequired[str]


class LimitsEvent(TypedDict):
    """What a site really got, read back from the kernel. Only for sites with hardware and services."""

    type: Literal["limits"]
    t: float
    site: str
    memory: int | None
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


class DirectionCounters(TypedDict):
    capacity: float | None  # Bits a second at this moment: 0 in an outage, None if unlimited.
    offered_packets: int
    offered_bytes: int  # With IP headers and retransmissions.
    delivered_packets: int
    delivered_bytes: int
    dropped: dict[str, int]  # Packets, by reason: `loss`, `queue`, `outage`.
    altered: NotRequired[dict[str, int]]  # Packets `corrupted`, `duplicated` and `reordered`.


class TrafficEvent(TypedDict):
    """A link, about twice a second, at each fault's start and end, and once more at the end."""

    type: Literal["traffic"]
    t: float
    link: str
    up: DirectionCounters
    down: DirectionCounters
    late_max: float  # The longest that the engine held a packet past its time, since the last sample.
    late_total: float  # The sum of such delays over all delivered packets.
    overrun: int  # Packets that the kernel dropped because the engine did not read them in time.
    radio: NotRequired[
        dict[str, float]
    ]  # Seconds `waking`, `active`, `low` and `idle`, if the link has a radio.


class RemarkEvent(TypedDict):
    """A `doubt` makes the run inconclusive. A `note` only qualifies its numbers."""

    type: Literal["doubt", "note"]
    t: float
    kind: str
    detail: str


class EndEvent(TypedDict):
    """The last line. A history without it was cut off."""

    type: Literal["end"]
    t: float
    status: Literal["complete", "interrupted", "start_failed", "broken"]
    detail: NotRequired[str]  # For `start_failed`, it ends with the service's last log lines.


Event = (
    PhaseEvent
    | TimelineEvent
    | RequestEvent
    | ServiceEvent
    | LogEvent
    | FaultEvent
    | LimitsEvent
    | UsageEvent
    | TrafficEvent
    | RemarkEvent
    | EndEvent
)
