"""A line of `recordings/SERVICE.jsonl`: one real reply, and a digest of the request that got it."""

from typing import Literal, NotRequired, TypedDict


class Exchange(TypedDict):
    url: str  # For a reader, such as "POST /v1/items/*".
    request: dict[str, str]  # A hash of each of its parts.
    status: int
    headers: dict[str, str]
    after: float  # Seconds from the request to the reply's head.
    pieces: list[tuple[float, int]]  # Seconds from the request, and bytes. The last takes what is left.
    body: NotRequired[str]
    base64: NotRequired[str]  # In place of a body that is not text.
    is_cut: bool  # The endpoint broke off.


class ExchangeEvent(TypedDict):
    """The rig sends it with the history, but it is saved apart. It holds an Exchange's keys too."""

    type: Literal["exchange"]
    t: float
    service: str
