"""Hosts that a system needs and its scenario lacks, and lookups that kept it waiting."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Recording
from testbed.scoring.recording.names import Names
from testbed.scoring.recording.tables import Table
from testbed.scoring.remark import Remark, some_of
from testbed.spec.quantities import format_duration

_MOST_HOSTS_NAMED = 10
_STALLED = 4.5  # A client asks again after 5 s, so a lookup that took this long had lost a packet.
_CLOCKS_DIFFER = 0.1  # When a client gave up is worked out, and not seen.


def undeclared_hosts(names: Names) -> Iterator[Remark]:
    for caller, hosts in sorted(names.undeclared.items()):
        yield Remark(
            kind="undeclared_host",
            service=caller,
            text=f"{caller} tried to reach {some_of(hosts, _MOST_HOSTS_NAMED)}, which the scenario does not "
            "declare: such a call never leaves the testbed, and fails as slowly as the link makes it",
        )


def stalled_lookups(recording: Recording) -> Iterator[Remark]:
    """Only those that did harm: a system that gives up on a lookup in time is not accused."""
    requests = recording.requests.table
    timed_out = requests[requests["outcome"] == Outcome.TIMEOUT]
    for caller, by_name in sorted(recording.names.lookups.items()):
        harmful = {}
        for name, lookups in by_name.items():
            stalled = lookups[(lookups["took"] >= _STALLED) | (lookups["unanswered"] > 0)]
            stalled = stalled[_began_in(timed_out, stalled) | _held_up_a_start(recording, caller, stalled)]
            if len(stalled):
                harmful[name] = stalled
        if harmful:
            waits = np.concatenate([stalled["took"] for stalled in harmful.values()])
            yield Remark(
                kind="stalled_lookups",
                service=caller,
                text=f"{len(waits)} of {caller}'s lookups of {some_of(sorted(harmful))} hung, for up to "
                f"{format_duration(waits.max())}, while it was starting or a request ran out of time: "
                "most clients' timeouts leave out the lookup",
            )


def _began_in(requests: Table, lookups: Table) -> NDArray[np.bool_]:
    begun = np.searchsorted(np.sort(requests["at"]), lookups["t"], "right")
    ended = np.searchsorted(np.sort(requests["at"] + requests["latency"]), lookups["t"])
    return begun > ended


def _held_up_a_start(recording: Recording, caller: str, lookups: Table) -> NDArray[np.bool_]:
    """Those that began after a start, and ended before the service was ready."""
    starts: dict[str, float] = {}
    spans = []
    for event in recording.sites.services:
        service, t = event["service"], event["t"] - recording.timeline.zero
        if recording.condition.copies.get(service, service) != caller:
            continue
        if event["event"] in ("started", "restarted"):
            starts.setdefault(service, t)
        elif event["event"] == "ready" and service in starts:
            spans.append((starts.pop(service), t))
    found = np.zeros(len(lookups), bool)
    for start, ready in [*spans, *((start, np.inf) for start in starts.values())]:
        found |= (lookups["t"] >= start) & (lookups["t"] + lookups["took"] <= ready + _CLOCKS_DIFFER)
    return found
