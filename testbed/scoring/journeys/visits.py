"""One form for all that a service is asked, whether by a load or by another service."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from testbed.history.requests import RequestEvent, Send, SendEnding
from testbed.plan import Condition
from testbed.scoring.recording.calls.edges import Edge, Ended
from testbed.spec.load import Load

_ENDINGS = {"failed": Ended.RESET, "abandoned": Ended.ABANDONED, "no_address": Ended.NO_ADDRESS}
_HANGS_UP_WITHIN = 0.1  # A caller that has read all that it wants may leave a reply unfinished.


@dataclass(eq=False, slots=True)
class Visit:
    """Times count from the scenario's time zero. A mark that was not seen is None."""

    caller: str | None  # None for a load.
    service: str  # Or the name that was looked up in vain. Empty if it is not known.
    origin: str  # The site that it came from.
    start: float
    end: float
    status: int  # HTTP's, or an Ended.
    looked_up: float  # `start`, with no lookup.
    connects: bool = True
    connected: float | None = None
    delivered: float | None = None
    replied: float | None = None
    sent: int = 0
    received: int = 0
    route: str = ""
    trace: int = -1
    step: str | None = None
    is_unfinished: bool = False  # Its reply began, and never came whole.
    is_background: bool = False  # By its rhythm or its kind, it seems to be no request's.
    went_wrong: bool = False  # For a load's: its request was not `ok`.
    doubt: str = ""  # Why time in it that nothing else explains may not be the service's.
    parent: "Visit | None" = None
    calls: list["Visit"] = field(default_factory=list)  # That it led to, in order.
    tries: list["Visit"] = field(default_factory=list)  # All of them, if it was retried or is a retry.

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def has_failed(self) -> bool:
        return self.status <= Ended.RESET or self.status >= 400

    @property
    def was_left(self) -> bool:
        """Its caller stopped waiting, so the service may have gone on with it."""
        return self.status in (Ended.ABANDONED, Ended.UNKNOWN)

    @property
    def is_open_ended(self) -> bool:
        """A lookup that got no answer. When its caller stopped waiting is worked out, and not seen."""
        return self.status == Ended.NO_ADDRESS and self.seconds >= 1


def visits_of(request: RequestEvent, load: Load, service_at: Callable[[str, str], str]) -> list[Visit]:
    """What the load sent for one request. `service_at` takes a host's name, and the site that asks for it."""
    at, site, visits = request["at"], request["site"], []
    steps = request.get("steps", [])
    for send in _sends(request, load):
        start, end = at + send.start, at + min(send.end, request["latency"])
        status = send.ending if isinstance(send.ending, int) else _ENDINGS[send.ending]
        visit = Visit(None, service_at(send.host, site), site, start, end, status, start)
        if status == Ended.NO_ADDRESS or send.looked_up is not None:
            visit.looked_up = end if send.looked_up is None else at + send.looked_up
        visit.connected, visit.delivered, visit.replied = (
            None if t is None else at + t for t in (send.connected, send.delivered, send.replied)
        )
        if send.looked_up is not None and send.connected is None:
            visit.delivered = end  # It never got as far as sending.
        visit.connects = send.looked_up is not None or not send.sent
        visit.sent, visit.received, visit.trace = send.sent, send.received, request.get("trace", -1)
        if len(steps) > 1 or "step" in request:
            visit.step = load.step_name(max(0, sum(step["at"] <= send.start + 1e-3 for step in steps) - 1))
        if "transcripts" in request or (load.transcribes and not send.sent):
            visit.doubt = "the clip was still being spoken for some of it"
        elif "sends" not in request and request["attempts"] > 1:
            visit.doubt = "the load's own retries were not timed"
        visits.append(visit)
    return visits


def _sends(request: RequestEvent, load: Load) -> list[Send]:
    """A locustfile's, and those of an older run, are known only by their steps."""
    with suppress(KeyError, TypeError):
        return [Send(*send) for send in request["sends"]]
    hosts = [url.partition("//")[2].partition("/")[0] for url in load.urls()] or [""]
    failure: SendEnding = "abandoned" if request["end"] == "timeout" else "failed"
    ending = request.get("status", failure)
    whole = [(request["lag"], request["latency"])]
    spans = [(step["at"], step["at"] + step["latency"]) for step in request.get("steps", ())] or whole
    return [
        Send(hosts[min(place, len(hosts) - 1)], *span, ending if span is spans[-1] else 200)
        for place, span in enumerate(spans)
    ]


def visit_of(call: tuple[float, ...], edge: Edge, condition: Condition) -> Visit:
    """`call` is a row of the edge's table."""
    start, end, status, kind, trace, connects, lookup = call[:7]
    connected, delivered, replied, unfinished, sent, received = call[7:]
    asked = start + lookup
    if asked + unfinished > end + _HANGS_UP_WITHIN:
        end, status = asked + unfinished, Ended.ABANDONED if status < 400 else status
    visit = Visit(
        edge.caller,
        edge.service,
        condition.services[edge.caller].site,
        start,
        max(end, asked),
        int(status),
        asked,
        bool(connects),
        route=edge.routes[int(kind)],
        trace=int(trace),
        is_unfinished=not math.isnan(unfinished),
    )
    if not math.isnan(delivered):
        visit.delivered, visit.sent, visit.received = asked + delivered, int(sent), int(received)
        visit.connected, visit.replied = (None if math.isnan(t) else asked + t for t in (connected, replied))
    return visit


def mark_retries(visits: list[Visit]) -> None:
    """Of one caller's, in order. A retry asks the same service again, after a failure there."""
    latest: dict[str, Visit] = {}
    for visit in visits:
        before = latest.get(visit.service)
        is_alike = before and (before.route == visit.route or not (before.route and visit.route))
        if (
            before
            and is_alike
            and before.has_failed
            and (before.end <= visit.start + 0.05 or before.was_left)
        ):
            visit.tries = before.tries = before.tries or [before]
            visit.tries.append(visit)
        latest[visit.service] = visit
