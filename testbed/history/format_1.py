"""Turns what only format 1 holds into what is recorded now."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, TypedDict

from testbed.history.calls import Call, CallsEvent

DEFAULT_SCORE = "contains"


class CallTimesEvent(TypedDict):
    """When calls began and when failures came back, with nothing to join the two."""

    type: Literal["calls"]
    t: float
    caller: str
    service: str
    times: list[float]
    failures: list[tuple[float, int]]  # Each 429 or 5xx, with its status; 0 is a reset.


def upgrade_calls(events: Iterable[CallTimesEvent]) -> Iterator[CallsEvent]:
    """Each failure ends the latest call before it that has no ending yet."""
    moments: dict[tuple[str, str], list[tuple[float, int]]] = defaultdict(list)
    for event in events:
        own = moments[event["caller"], event["service"]]
        own += [(t, -1) for t in event["times"]] + [(t, status) for t, status in event["failures"]]
    for (caller, service), own in moments.items():
        waiting, calls = [], []
        for t, status in sorted(own):
            if status < 0:
                waiting.append(t)
            elif waiting:
                calls.append(Call(waiting.pop(), t, status or "reset", None, None))
        calls += [Call(t, t, "unknown", None, None) for t in waiting]
        yield CallsEvent(type="calls", t=0, caller=caller, service=service, port=None, routes=[], calls=calls)
