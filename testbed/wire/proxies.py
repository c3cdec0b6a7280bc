"""What the rig says to the HTTP proxy and to a relay."""

from typing import Literal, NotRequired, TypedDict


class Address(TypedDict):
    host: str
    port: int


class Https(TypedDict):
    identity: str  # A key and its certificate, in PEM.
    ports: list[int]  # The service's, the likeliest first. They replace the upstream's.
    service: str | None  # A path that opens its namespace, if its listeners must be looked up there.
    witness: int  # A descriptor of the proxy's, for what it reads of each call.


class AddProxy(TypedDict):
    do: Literal["add"]
    proxy: int
    namespace: str | None  # A path that opens it. None is the process's own.
    listen: Address
    upstream: Address
    https: Https | None


class HttpEffect(TypedDict):
    seed: str  # Each proxy adds its place in the order to this.
    path: str
    share: float
    status: int | None
    retry_after: float | None
    body: str | None
    as_provider: bool  # An error takes the form of the API that was called, in place of `body`.
    headers: dict[str, str]
    delay: float | None
    cut_after: int | None
    stall_after: int | None


class BeginFault(TypedDict):
    do: Literal["begin"]
    fault: int
    proxies: list[int]
    implied: list[
        int
    ]  # Those of them that the fault did not name, and where it may meet what it cannot read.
    effect: HttpEffect


class EndFault(TypedDict):
    do: Literal["end"]
    fault: int


ProxyOrder = AddProxy | BeginFault | EndFault
Touched = dict[str, int]  # The answer to `end`: what the fault touched. The others get an empty one.


class Readdress(TypedDict):
    authority: str
    prefix: str


class RelayIn(Address):
    """From a socket that listens on the host, to an address in the run."""

    listener: int


class RelayOut(Address):
    """From ports in one of the run's namespaces, to an endpoint outside."""

    namespace: int
    ports: list[int]
    tls: bool
    readdress: NotRequired[Readdress]
