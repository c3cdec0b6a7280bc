"""What a protocol must provide: how one request is sent, and what came back."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar, cast

from testbed.drivers.network import Network
from testbed.drivers.stopwatch import Stopwatch
from testbed.grading import replies
from testbed.history.requests import RequestEvent
from testbed.spec.requests import Step
from testbed.workload.placeholders import Values
from testbed.workload.streams.excerpts import Sought
from testbed.workload.streams.pieces import Pace

Request = TypeVar("Request")

LARGEST_BODY = 256 * 2**10
_READ = ("status", "headers", "body", "truncated", "events", "raw")


@dataclass(slots=True)
class Reply:
    status: int  # Retries and the scorer read it as HTTP's, whatever the protocol.
    headers: dict[str, str]  # By lower-case name.
    body: str
    truncated: bool  # At LARGEST_BODY.
    events: list[Any] | None = None  # Of a stream, as in a history.
    raw: list[str] | None = None
    whole_at: float | None = None  # Set where it was whole some time before the driver stopped waiting.
    cookies: list[str] | None = None  # Each Set-Cookie by itself, since a date in one holds a comma.
    url: str = ""  # What was asked for, where a header may be relative to that.

    def read(self) -> replies.Reply:
        """As the scorer will read it."""
        return replies.Reply(cast(RequestEvent, {key: getattr(self, key) for key in _READ}))


class StreamSoFar(Protocol):
    """How far a streamed reply has come. Times are `time.monotonic()`."""

    ended: bool

    def pace(self) -> Pace: ...

    def record(self) -> dict[str, Any]: ...


class Driver(ABC, Generic[Request]):
    """Holds the connections of one load from one site, for many greenlets at once. It keeps no time."""

    def __init__(self, network: Network, reuse: bool) -> None:
        """With `reuse`, a connection may serve a later request."""
        self._network = network
        self._reuse = reuse

    @abstractmethod
    def prepare(self, step: Step, sought: Sought) -> Callable[[Values], Request]:
        """Does the slow work before the clock starts.

        The result makes a request from a row, or raises ValueError. A retry or a poll sends it again.
        """

    @abstractmethod
    def send(self, request: Request, on_stream: Callable[[StreamSoFar], None], watch: Stopwatch) -> Reply:
        """Sends it once. Raises Failure unless a whole reply arrives.

        At the deadline it is interrupted by a BaseException, and must close what it was using. A streamed
        reply is given to `on_stream` before it is read, so that its timing outlives a failure.
        """

    def end_visit(self) -> None:
        """Called, in the greenlet that sent them, after the last of a request's steps and turns."""

    def url_of(self, request: Request) -> str:
        """The http or https URL whose cookies it carries. Empty for a protocol that has none."""
        return ""

    def with_cookies(self, request: Request, cookies: str) -> Request:
        return request

    def redirected(self, request: Request, reply: Reply) -> Request | None:
        """What to send next, if the protocol follows redirects. May raise Failure."""
        return None
