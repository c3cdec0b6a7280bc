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


class CapSettings(NamedTuple):
    fault: int | None  # The id of the one that set it. None is the link's own.
    allowance: int  # From when the engine first hears of it.
    rate: float | None  # Once it is spent. None: nothing crosses.
    queue: int


class PortalSettings(NamedTuple):
    reply: str  # A whole HTTP message, for any request but one for `page_path`.
    page_path: str
    page: str


class CarrierSettings(NamedTuple):
    nat_idle: float | None = None
    largest_packet: int | None = None
    address_changes: tuple[int, ...] = ()  # Faults' ids. Each new one has every connection forgotten.
    caps: tuple[CapSettings, ...] = ()
    portal: PortalSettings | None = None

    @classmethod
    def received(cls, sent: "CarrierSettings") -> "CarrierSettings":
        plain = cls(*sent)
        return plain._replace(
            caps=tuple(CapSettings(*cap) for cap in plain.caps),
            portal=PortalSettings(*plain.portal) if plain.portal else None,
        )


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
    carrier: CarrierSettings | None  # With none, no packet is looked into.


class ChangeLinks(TypedDict):
    """All change at one instant: the engine moves no packet in between."""

    do: Literal["change"]
    settings: list[LinkSettings]


class ReadLinks(TypedDict):
    do: Literal["read"]
    links: list[str]


EngineOrder = AddTraces | RestartTraces | ChangeLinks | ReadLinks
EngineAnswer = dict[str, LinkCounters]  # Empty, but for `read`.
