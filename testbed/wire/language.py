"""What the rig and the proxy before language model servers say to each other."""

from typing import Any, Literal, TypedDict

from testbed.history.generations import Generation

UNDIVERTED = 0x7E57  # The mark on the proxy's own sockets, which reach the server itself.

Program = Literal["ollama", "llama-server"]
ShortfallKind = Literal["untimed", "local_caller", "broken"]


class ServerFacts(TypedDict):
    """What a server's command and environment say."""

    program: Program
    pid: int
    port: int
    slots: int  # llama-server is asked instead.
    threads: int | None


class OpenServer(TypedDict):
    do: Literal["open"]
    server: str  # Its name in later orders and in reports.
    site: str
    facts: ServerFacts
    board: dict[str, Any]  # The fields of a `Board`.
    disk_rate: float | None
    host_cores: int  # Those that its site really has.
    namespace: str | None  # A path that opens it. None is the process's own.
    address: str  # Where the server listens, and so the proxy.
    port: int  # The proxy's.


class CloseServer(TypedDict):
    """What it had not yet said is lost. With `close` it has died, and with `lose` only its runner has."""

    do: Literal["close", "lose"]
    server: str


class SetSpeed(TypedDict):
    do: Literal["speed"]
    server: str
    speed: float  # Its share of the board's usual speed.


TimingOrder = OpenServer | CloseServer | SetSpeed


class Busy(TypedDict):
    report: Literal["busy"]
    server: str
    cores: int | None  # Of the board's. None while no call is timed, when the server is paced as any other.


class Generated(TypedDict):
    report: Literal["generated"]
    server: str
    generation: Generation


class Shortfall(TypedDict):
    report: ShortfallKind
    server: str
    why: str


TimingReport = Busy | Generated | Shortfall
