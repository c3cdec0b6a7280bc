"""Streams one condition's history into compact columns. No body is kept."""

import struct
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from testbed.history.causes import kind_of
from testbed.history.devices import LimitsEvent
from testbed.history.events import Event, FaultEvent, RemarkEvent, ServiceEvent
from testbed.history.requests import RequestEvent
from testbed.plan import Condition
from testbed.scoring.membership import Membership
from testbed.scoring.outcomes import Judge, Outcome, final_protocol
from testbed.scoring.result import Status
from testbed.scoring.samples import TRAFFIC, USAGE, traffic_sample, usage_sample

Table = NDArray[Any]  # A structured array, with one of the layouts below.
RequestId = tuple[str, str]  # The load's name, and the request's `id`.
Answers = Mapping[str, Mapping[int | None, str]]  # By load, then by row.

_COLUMNS = {"at": "d", "lag": "d", "latency": "d", "row": "i", "load": "H", "site": "H"}
_COLUMNS |= {"outcome": "B", "score": "d", "errors": "i", "words": "i"}
_COLUMNS |= {"marked": "?", "normal": "?", "unjudged": "?", "reference": "d", "group": "i"}
_COLUMNS |= {"streamed": "?", "ttft": "d", "tokens": "q", "streamed_for": "d", "stall": "d"}
_REQUEST = np.dtype([(name, f"={code}") for name, code in _COLUMNS.items()])
_PACK_REQUEST = struct.Struct("=" + "".join(_COLUMNS.values())).pack
_MOST_CAUSES = 100
_ERROR = Outcome.ERROR  # Looking up an enum's member is slow, a million times over.
_UNKNOWN = float("nan")
_NO_CONTENT = (_UNKNOWN, 0, 0.0, 0.0)


class Recording:
    """A condition as it was played. The times in its tables count from the scenario's time zero."""

    def __init__(
        self,
        condition: Condition,
        events: Iterable[Event],
        answers_of: Collection[RequestId] | None = (),
        reference_answers: Answers | None = None,
    ) -> None:
        """Keeps the normal-path answers of the requests in `answers_of`, or of all if that is None."""
        self.condition = condition
        self.judges = {
            load.name: Judge(load, (reference_answers or {}).get(load.name, {})) for load in condition.loads
        }
        self.membership = Membership(condition)
        self.site_numbers = {name: number for number, name in enumerate(condition.sites)}
        self.status: Status = "not_run"
        self.detail: str | None = None
        self.zero = 0.0
        self.scheduled: dict[str, int] | None = None
        self.services: list[ServiceEvent] = []  # Up to the teardown, which stops them all.
        self.faults: dict[tuple[int, str], FaultEvent] = {}
        self.limits: dict[str, LimitsEvent] = {}
        self.remarks: list[RemarkEvent] = []
        self.others: dict[str, list[Any]] = defaultdict(list)  # Events of any other type, by type.
        self.answers: dict[RequestId, str] = {}
        self.error_causes: Counter[str] = Counter()
        self.generator_faults: Counter[str] = Counter()
        self.unreadable_lines = 0
        self._answers_of = answers_of
        self._loads = {
            load.name: (i, self.judges[load.name], final_protocol(load).endswith("-chat"))
            for i, load in enumerate(condition.loads)
        }
        self._stopping = False
        self._requests = bytearray()
        self._usage: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._traffic: dict[str, array[float]] = defaultdict(lambda: array("d"))

        for event in events:
            try:
                if event["type"] == "request":
                    self._add_request(event)
                else:
                    self._add(event)
            except (KeyError, TypeError, AttributeError, struct.error):
                self.unreadable_lines += 1

        requests = np.frombuffer(self._requests, _REQUEST)
        self.requests: Table = requests.take(np.lexsort((requests["load"], requests["at"])))
        self.at: NDArray[np.float64] = np.ascontiguousarray(self.requests["at"])
        self.usage = {site: self._table(samples, USAGE) for site, samples in self._usage.items()}
        self.traffic = {link: self._table(samples, TRAFFIC) for link, samples in self._traffic.items()}
        del self._requests, self._usage, self._traffic

    @property
    def emulated(self) -> bool:
        return any(limits["emulated"] for limits in self.limits.values())

    @property
    def horizon(self) -> float:
        """The time up to which requests were scheduled."""
        if self.status == "complete":
            return self.condition.duration
        return float(self.at[-1]) if len(self.at) else 0.0

    def between(self, start: float, end: float) -> Table:
        """The requests scheduled from `start` up to, but not at, `end`."""
        first, last = np.searchsorted(self.at, [start - 1e-9, end - 1e-9])
        return self.requests[first:last]

    def _table(self, samples: "array[float]", layout: np.dtype[Any]) -> Table:
        table: Table = np.frombuffer(samples, layout).copy()
        table["t"] -= self.zero
        return table[np.argsort(table["t"], kind="stable")]

    def _add_request(self, request: RequestEvent) -> None:
        at, row = request["at"], request["row"]
        if at < 0:
            return
        index, judge, streamed = self._loads[request["load"]]
        judgement = judge(request)
        group = self.membership(request) if self.membership.fields else 0
        content = _NO_CONTENT
        if "ttft" in request:
            streamed = True
            lasted, stall = request.get("streamed_for", 0.0), request.get("stall", 0.0)
            content = (request["ttft"], request.get("tokens", 0), lasted, stall)
        site = self.site_numbers[request["site"]]
        sent = (at, request["lag"], request["latency"], -1 if row is None else row, index, site)
        self._requests += _PACK_REQUEST(*sent, *judgement, _UNKNOWN, group, streamed, *content)
        if judgement.outcome is _ERROR:
            cause = kind_of(request.get("error", ""), self.condition.loads[index].locustfile is not None)
            cause = cause or f"status {request.get('status')}"
            causes = self.generator_faults if request.get("generator_fault") else self.error_causes
            causes[cause if cause in causes or len(causes) < _MOST_CAUSES else "other"] += 1
        elif judgement.normal and self._answers_of != ():
            key = (request["load"], request["id"])
            if self._answers_of is None or key in self._answers_of:
                self.answers[key] = judge.answer(request)

    def _add(self, event: Event) -> None:
        if self.status == "not_run":
            self.status = "cut_off"
        if event["type"] == "usage":
            self._usage[event["site"]].extend(usage_sample(event))
        elif event["type"] == "traffic":
            self._traffic[event["link"]].extend(traffic_sample(event))
        elif event["type"] == "service":
            if not self._stopping or event["event"] == "oom_killed":
                self.services.append(event)
        elif event["type"] == "fault":
            self.faults[event["id"], event["event"]] = event
        elif event["type"] == "limits":
            self.limits[event["site"]] = event
        elif event["type"] == "phase":
            self._stopping = event["phase"] == "stopping"
        elif event["type"] == "timeline":
            self.zero, self.scheduled = event["t"], event["scheduled"]
        elif event["type"] == "end":
            self.status, self.detail = event["status"], event.get("detail")
        elif event["type"] == "doubt" or event["type"] == "note":
            self.remarks.append(event)
        else:
            self.others[event["type"]].append(event)
