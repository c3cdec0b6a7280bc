"""One condition's history, read once into compact parts. Their times count from the scenario's time zero."""

import struct
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

from testbed.history.events import Event
from testbed.history.names import LookupsEvent
from testbed.history.verdicts import Verdicts, never_asked
from testbed.plan import Condition
from testbed.scoring.recording.calls.attribution import Calls, attribute_calls
from testbed.scoring.recording.calls.edges import EdgeReader
from testbed.scoring.recording.calls.standby import UnmarkedFallbacks, infer_fallbacks
from testbed.scoring.recording.names import NameReader, Names
from testbed.scoring.recording.request_reader import Answers, RequestReader
from testbed.scoring.recording.requests import RequestId, Requests
from testbed.scoring.recording.sites import SiteReader, Sites
from testbed.scoring.recording.subgroups import Subgroups
from testbed.scoring.recording.tables import Table
from testbed.scoring.recording.timeline import Timeline
from testbed.scoring.recording.traffic import TrafficReader
from testbed.scoring.recording.writes import WriteReader, Writes


@dataclass(frozen=True, eq=False)
class Recording:
    condition: Condition
    timeline: Timeline
    requests: Requests
    subgroups: Subgroups
    sites: Sites
    traffic: dict[str, Table]  # By link.
    calls: Calls
    names: Names
    writes: Writes
    unmarked_fallbacks: UnmarkedFallbacks

    @property
    def horizon(self) -> float:
        """The time up to which requests were scheduled."""
        if self.timeline.status == "complete":
            return self.condition.duration
        return float(self.requests.at[-1]) if len(self.requests) else 0.0


def read_recording(
    condition: Condition,
    events: Iterable[Event],
    answers_of: Collection[RequestId] | None = (),
    reference_answers: Answers | None = None,
    verdicts: Verdicts = never_asked,
) -> Recording:
    """Keeps the normal-path answers of the requests in `answers_of`, or of all if that is None."""
    timeline, subgroups = Timeline(), Subgroups(condition)
    requests = RequestReader(condition, subgroups, answers_of, reference_answers or {}, verdicts)
    sites, traffic, calls, writes = SiteReader(), TrafficReader(), EdgeReader(), WriteReader(condition)
    names = NameReader(condition)

    def add_lookups(event: LookupsEvent) -> None:
        names.add_lookups(event)
        calls.add(event)

    readers: dict[str, Callable[[Any], None]] = {
        "unplayed": subgroups.add_unplayed,
        **dict.fromkeys(("service", "limits", "usage", "phase"), sites.add),
        "generation": sites.add_generation,
        "traffic": traffic.add,
        **dict.fromkeys(("calls", "unwatched"), calls.add),
        "lookups": add_lookups,
        "undeclared_address": names.add_address,
        "handshakes": names.add_handshakes,
        "writes": writes.add,
    }
    for line, event in enumerate(events):
        try:
            if event["type"] == "request":
                requests.add(event, line)
                if writes.loads:
                    writes.add_request(event)
                continue
            timeline.add(event)
            if reader := readers.get(event["type"]):
                reader(event)
        except (LookupError, TypeError, ValueError, AttributeError, struct.error):
            timeline.unreadable_lines += 1

    zero = timeline.zero
    graded = requests.finish()
    called = attribute_calls(condition, graded, calls, zero)
    return Recording(
        condition=condition,
        timeline=timeline,
        requests=graded,
        subgroups=subgroups,
        sites=sites.finish(zero),
        traffic=traffic.finish(zero),
        calls=called,
        names=names.finish(zero),
        writes=writes.finish(zero),
        unmarked_fallbacks=infer_fallbacks(condition, graded, called),
    )
