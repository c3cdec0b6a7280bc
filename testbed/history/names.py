"""What the history says of the names that services look up, and of hosts that the scenario lacks."""

from typing import Literal, TypedDict

LookupEnding = Literal["found", "nxdomain", "servfail", "unanswered"]


class LookupsEvent(TypedDict):
    """One service's lookups of one name that have ended since the last such event.

    A lookup is a question for an IPv4 address, however often it was sent again.
    """

    type: Literal["lookups"]
    t: float
    caller: str
    name: str
    service: str | None  # What the name stands for. None if the scenario does not declare it.
    lookups: list[tuple[float, float, LookupEnding]]  # The `t` at which each began, and the seconds it took.


class UndeclaredAddressEvent(TypedDict):
    """A service's first packet to a bare address that is none of the run's."""

    type: Literal["undeclared_address"]
    t: float
    caller: str
    address: str
