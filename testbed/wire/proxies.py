"""What the rig says to the HTTP proxy and to a relay."""

from typing import Literal, NotRequired, TypedDict


class Address(TypedDict):
    host: str
    port: int


class AddProxy(TypedDict):
    do: Literal["add"]
    proxy: int
    namespace: str | None  # A path that opens it. None is the process's own.
    listen: Address
    upstream: Address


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
