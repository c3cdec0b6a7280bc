"""Words that reasons share. They quote no input, reply or log, as they go into files that are shared."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

from testbed.faults.occurrence import Fault
from testbed.scoring.journeys.visits import Visit
from testbed.scoring.recording.calls.edges import Ended
from testbed.scoring.result import Reason
from testbed.spec.quantities import format_duration

Value = TypeVar("Value", bound=Hashable)

UNKNOWN = "unknown"
_ENDINGS: dict[int, str] = {
    Ended.RESET: "refused or reset",
    Ended.CLOSED: "closed with no reply",
    Ended.ABANDONED: "given up",
    Ended.NO_ADDRESS: "no address",
    Ended.ANSWERED: "answered",
    Ended.CONNECTED: "connected",
    Ended.UNKNOWN: "no end seen",
}


def unknown(why: str) -> Reason:
    return Reason(kind=UNKNOWN, text=f"unknown: {why}")


def ending_of(visit: Visit) -> str:
    if visit.is_unfinished and visit.status == Ended.ABANDONED:
        return "reply never finished"
    if visit.caller is None and visit.status == Ended.RESET:
        return "cut short" if visit.replied else "refused, reset or closed"
    return _ENDINGS.get(visit.status, f"status {visit.status}")


def seconds(value: float) -> str:
    """To two figures or so, as befits a typical value."""
    return (
        format_duration(round(value, 3 if value < 0.1 else 2 if value < 1 else 1)) if value >= 1e-3 else "0 s"
    )


def name_of(fault: Fault | None) -> str | None:
    return None if fault is None else fault.name


def under(fault: Fault | None) -> str:
    if fault is None:
        return ""
    what = ", ".join([fault.spec.noun] * (fault.spec.noun != fault.name) + fault.spec.details)
    return f", under the fault {fault.name}" + f" ({what})" * bool(what)


def usual(values: Iterable[Value | None], among: Sequence[object] | None = None) -> Value | None:
    """The one that over half have, of these or of `among`."""
    counts = Counter(values)
    total = counts.total() if among is None else len(among)
    return next((value for value, count in counts.most_common(1) if 2 * count > total), None)
