"""What the rig says to the HTTP proxy and to a relay."""

from typing import NotRequired, TypedDict


class Address(TypedDict):
    host: str
    port: int


class ProxySetup(TypedDict):
    listen: Address
    upstream: Address


class HttpEffect(TypedDict):
    seed: str
    path: str
    share: float
    status: int | None
    retry_after: float | None
    body: str | None
    delay: float | None
    cut_after: int | None
    stall_after: int | None


class ProxyOrder(TypedDict):
    fault: int
    effect: HttpEffect | None  # None ends the fault.


Touched = dict[str, int]  # The answer: what the fault has touched so far.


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
