"""What the history says of a request."""

from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

# `unannounced`: its body just ended. `unread`: no answer was recognised, so `body` is its events' data.
Finish = Literal["stop", "length", "filtered", "unannounced", "unread"]


class Heard(TypedDict):
    """A change to a transcript."""

    after: float  # From the clip's start.
    text: str  # Of the utterance that changed.
    final: bool


class Redirect(TypedDict):
    status: int
    to: str


def redirect_to(status: int, location: str) -> Redirect:
    """Its query is left out, since that is where a login puts its token."""
    return Redirect(status=status, to=location.partition("?")[0].partition("#")[0][:200])


# With an error; by the load, whose time was up; or in either way, before its name was found.
SendEnding = Literal["failed", "abandoned", "no_address"]


class Send(NamedTuple):
    """One exchange: a step, or a retry, redirect or poll of it. Saved as a list, in this order.

    Times count from the request's `at`. One that never came, or that its protocol does not show, is None.
    """

    host: str
    start: float
    end: float
    ending: int | SendEnding  # A status, if a whole reply came.
    looked_up: float | None = None
    connected: float | None = None  # With TLS. Both are None on a connection that was open.
    delivered: float | None = None  # The server's host had acknowledged all that was sent.
    replied: float | None = None  # The first byte came.
    sent: int = 0  # Bytes, as the next is.
    received: int = 0


class StepRecord(TypedDict):
    """One step or turn. How the last that was played ended is in the request's own keys."""

    at: float  # From the request's `at`.
    latency: float  # With its retries, redirects and polls.
    paused: NotRequired[float]  # Before it began.
    ttft: NotRequired[float]
    status: NotRequired[int]
    redirected: NotRequired[bool]
    marked: NotRequired[bool]  # As a fallback, for a step whose reply is not kept.
    # Only for a turn, and for a step that is held to an answer. They are as in a request.
    input: NotRequired[str]
    expected: NotRequired[str | list[str]]
    body: NotRequired[str]
    headers: NotRequired[dict[str, str]]  # Those that a rule reads.
    truncated: NotRequired[bool]
    finish: NotRequired[Finish]
    events: NotRequired[list[Any]]
    raw: NotRequired[list[str]]


class RequestEvent(TypedDict):
    """One scheduled request, raw. Warm-up requests have a negative `at`."""

    type: Literal["request"]
    load: str
    site: str
    id: str  # What `{{ id }}` gave. The same in every condition, so it pairs requests.
    row: int | None  # Its position in the dataset.
    fields: dict[str, Any]  # The row's `input`, `expected` and other fields. `expected` is text or a list.
    at: float  # When it was scheduled.
    lag: float  # How late the generator started it, and its polls and retries.
    latency: float  # From `at` to its end; the deadline, for a timeout.
    end: Literal["reply", "error", "timeout"]  # `reply`: a whole one arrived in time, whatever its status.
    attempts: int  # One, and one more for each retry in any step.
    trace: NotRequired[int]  # A checksum of the trace id in the `traceparent` that it was given.
    step: NotRequired[str]  # Of several steps, the name or number of the one that went wrong.
    steps: NotRequired[list[StepRecord]]  # Of several steps or turns, all that were played.
    sends: NotRequired[list[Send]]  # The first 50 and the last. A locustfile's are not timed.
    paused: NotRequired[float]  # The user's own time, which is part of `latency` but not of `ttft`.
    redirects: NotRequired[list[Redirect]]  # Those that were followed, each once.
    # Under `verify`: from `at` to the 2xx that took the write, where that was not the request's last reply.
    acknowledged: NotRequired[float]
    error: NotRequired[str]  # Such as "connection refused" or "cut short".
    generator_fault: NotRequired[bool]  # The error was the generator's own, such as running out of sockets.
    status: NotRequired[int]
    headers: NotRequired[dict[str, str]]  # Names are in lower case.
    body: NotRequired[str]
    truncated: NotRequired[bool]  # The reply was whole, but longer than what is recorded.
    # A stream's `body` is the text that its chunks add up to.
    ttft: NotRequired[float]  # From `at` to the first content. Also for a stream that failed later.
    tokens: NotRequired[int]
    streamed_for: NotRequired[float]  # From the first content to the last.
    stall: NotRequired[float]  # The longest wait for more content, an unfinished stream's last included.
    pieces: NotRequired[int]  # The events with content.
    arrivals: NotRequired[int]  # The separate moments at which those came.
    first_tokens: NotRequired[int]  # Those that came together at the start, if more than one did.
    transcripts: NotRequired[list[Heard]]  # Of a clip that was sent as it was spoken.
    finish: NotRequired[Finish]  # Of a whole stream.
    # What else a stream said, where the load has a rule that may look there. Repetition is left out.
    events: NotRequired[list[Any]]  # As JSON.
    raw: NotRequired[list[str]]  # As text.
