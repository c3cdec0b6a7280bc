"""What the rig and the packet engine say to each other. JSON carries a named tuple as a list."""

from typing import Literal, NamedTuple, TypedDict

from testbed.history.traffic import LinkCounters


class ShaperSettings(NamedTuple):
    rate: float | None = None
    delay: float = 0
    jitter: float = 0
    loss: float = 0
    burst: float = 1
    reorder: float = 0
    corrupt: float = 0
    duplicate: float = 0
    queue: int = 1000
    trace: str | None = None  # In place of `rate`.
    delay_trace: str | None = None  # In place of `delay`.
    outage: str | None = None


class RadioSettings(NamedTuple):
    wake: float  # From idle to active.
    tail: float  # Active for this long after the last packet.
    low_wake: float = 0  # From 3G's shared channel to active.
    low_tail: float = 0  # On the shared channel for this long after that.
    low_bytes: int = 0  # The shared channel carries packets up to this size without waking.


class EngineSetup(TypedDict):
    seed: int
    devices: dict[str, tuple[int, int]]  # Each link's TUN descriptors: near, then far.


class TracePoints(TypedDict):
    times: list[float]
    rates: list[float] | None
    rtts: list[float] | None


class AddTraces(TypedDict):
    do: Literal["add_traces"]
    traces: dict[str, TracePoints]


class RestartTraces(TypedDict):
    do: Literal["restart_traces"]
    origin: float  # On the monotonic clock.


class LinkSettings(TypedDict):
    links: list[str]  # Those that are to be alike, as the copies of a link usually are.
    up: ShaperSettings
    down: ShaperSettings
    radio: RadioSettings | None


class ChangeLinks(TypedDict):
    """All change at one instant: the engine moves no packet in between."""

    do: Literal["change"]
    settings: list[LinkSettings]


class ReadLinks(TypedDict):
    do: Literal["read"]
    links: list[str]


EngineOrder = AddTraces | RestartTraces | ChangeLinks | ReadLinks
EngineAnswer = dict[str, LinkCounters]  # Empty, but for `read`.
