"""Follows a trial as it plays: what the system does, and whether the verdict is settled already."""

import math
import re
import zlib
from collections import Counter, defaultdict

from testbed.experiments.explore.criteria import RECOVERY
from testbed.experiments.explore.reach import Reach
from testbed.experiments.explore.trials import Behaviour, Moment, Route
from testbed.grading.tasks import TASKS
from testbed.history.calls import CallsEvent
from testbed.history.events import Event
from testbed.history.requests import RequestEvent
from testbed.plan import Condition
from testbed.report.text import format_metric
from testbed.scoring.gates import compare
from testbed.scoring.metrics.sites import is_crash
from testbed.scoring.outcomes import Judge, Outcome
from testbed.scoring.recovery.settling import ENOUGH_REQUESTS
from testbed.spec.load import Load

_VARIABLE = re.compile(r"\S*\d\S*")  # Ids, times and counts, which set apart lines that say the same.
_MOST_KINDS_OF_LINE = 40  # Of one service. More are data, and not news.
_SELDOM = 0.55  # Of all half-seconds have one.
_MOST_MOMENTS = 12
_APART = 0.3  # Seconds between two moments.
_BEYOND_DOUBT = 3.0  # Seconds past a gate on recovery, of which a restart may take some.


class Watcher:
    def __init__(self, condition: Condition) -> None:
        self._condition, self._reach = condition, Reach(condition)
        self._judges = {load.name: _judge_of(load) for load in condition.loads}
        self._deadlines = {load.name: load.deadline for load in condition.loads}
        faults = self._drawn = [fault for fault in condition.faults if not fault.generated]
        self._first = min((fault.start for fault in faults), default=math.inf)
        self._clear = max((fault.end or 0 for fault in faults), default=math.inf)
        self._asked_wait = max((f.spec.asked_wait.seconds for f in faults if f.spec.asked_wait), default=0)
        # Only the scored history tells whether a failure of such a trial was the system's.
        self._may_be_unfair = any(fault.spec.competes_for_resources for fault in condition.faults)
        self._is_shut = any(self._reach.shuts_an_entry(fault.spec) for fault in faults)
        self.zero: float | None = None
        self.now = 0.0  # Since time zero.
        self.settled: dict[str, str] = {}  # The gates that nothing can save, with what was measured.
        self._scheduled = self._silent = self._crashes = self._unwell = 0
        self._was_well = self._is_back = False
        self._routes: set[Route] = set()
        self._calls: Counter[str] = Counter()
        self._signs: set[tuple[object, ...]] = set()
        self._times: dict[tuple[str, str | None, str], list[float]] = defaultdict(list)
        self._kinds_of_line: Counter[str] = Counter()
        self._answered_again: dict[str, float] = {}
        # Totals by site, with their times.
        self._cpu: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self._touched: dict[int, bool] = {}

    def hear(self, event: Event) -> None:
        if event["type"] == "timeline":
            self.zero, self._scheduled = event["t"], sum(event["scheduled"].values())
            return
        if self.zero is None:
            return
        if event["type"] == "request":
            self._hear_request(event)
            return
        at = event["t"] - self.zero
        self.now = max(self.now, at)
        if event["type"] == "calls":
            self._hear_calls(event, self.zero)
        elif event["type"] == "log" and at >= 0:
            self._hear_line(self._reach.name(event["service"]), event["line"], at)
        elif event["type"] == "usage" and 0 <= at <= self._condition.duration:
            self._cpu[event["site"]].append((at, event["cpu"]))
        elif event["type"] == "lookups":
            self._signs |= {("lookup", event["service"], how) for *_, how in event["lookups"]}
        elif event["type"] == "fault" and event["event"] == "end":
            touched = event.get("touched", {})
            self._touched[event["id"]] = not touched or any(touched.values())
        elif event["type"] == "service" and at < self._condition.duration:
            self._signs.add((event["event"], self._reach.name(event["service"]), event.get("cause")))
            if is_crash(event, self._condition, self.zero):
                self._crashes += 1
                self._reached("crashes", self._crashes)

    def _hear_request(self, request: RequestEvent) -> None:
        if (at := request["at"]) < 0:
            return
        judged = self._judges[request["load"]](request)
        is_slow = request["latency"] > self._deadlines[request["load"]] / 4
        is_after = at >= self._clear
        self._signs.add((is_after and judged.outcome != Outcome.OK, judged.outcome, is_slow))
        if judged.outcome == Outcome.WRONG and not (judged.marked or judged.unjudged or self._is_shut):
            self._silent += 1
            if not any(load.locustfile for load in self._condition.loads):  # Or the total is not known.
                self._reached("silent_failure_rate", self._silent / max(1, self._scheduled))
        if judged.outcome == Outcome.OK:
            self._was_well |= at < self._first
            self._is_back |= is_after
        elif is_after and self._was_well and not self._is_back:
            self._unwell += 1
            if self._unwell >= ENOUGH_REQUESTS:
                self._reached(RECOVERY, at - self._clear - self._asked_wait - _BEYOND_DOUBT)

    def _reached(self, metric: str, at_least: float) -> None:
        for gate in self._condition.gates:
            is_plain = gate.metric == metric and gate.for_each is None and not self._may_be_unfair
            if is_plain and compare(gate, None, at_least) == "fail":
                self.settled[gate.text] = format_metric(metric, None, at_least)

    def _hear_calls(self, event: CallsEvent, zero: float) -> None:
        caller, service = self._reach.name(event["caller"]), self._reach.name(event["service"])
        for start, end, ending, place, *_ in event["calls"]:
            route = "" if place is None else event["routes"][place]
            if event["port"] is not None and (route or ending == "answered"):
                self._routes.add(
                    Route(caller=caller, service=service, port=event["port"], is_http=bool(route))
                )
            if start < zero:
                continue
            is_answered = ending == "answered" or (isinstance(ending, int) and ending < 400)
            self._calls[service] += 1
            self._signs.add((caller, service, route, is_answered or (ending if not route else "failed")))
            self._times[caller, service, route].append((start + end) / 2 - zero)
            if is_answered and start - zero >= self._clear:
                self._answered_again.setdefault(service, start - zero - self._clear)

    def _hear_line(self, service: str, line: str, at: float) -> None:
        key = service, None, _VARIABLE.sub("", line[:200])
        self._kinds_of_line[service] += key not in self._times
        self._times[key].append(at)

    def behaviour(self) -> Behaviour:
        times = {
            (service, called, what): seen
            for (service, called, what), seen in self._times.items()
            if called or self._kinds_of_line[service] <= _MOST_KINDS_OF_LINE
        }
        signs = self._signs | {key for key in times if key[1] is None}
        hit = {name for fault in self._drawn for name in self._reach.of(fault.spec)}
        return Behaviour(
            routes=sorted(self._routes, key=repr),
            calls=dict(self._calls),
            signs=sorted(zlib.crc32(repr(sign).encode(errors="replace")) for sign in signs),
            moments=[] if self._drawn else self._moments(times),
            resumed=round(max((self._answered_again.get(name, 0) for name in hit), default=0), 2),
            cores=round(
                sum((c[-1][1] - c[0][1]) / max(0.5, c[-1][0] - c[0][0]) for c in self._cpu.values()), 3
            ),
            touched=[self._touched.get(fault.id, True) for fault in self._drawn],
        )

    def _moments(self, times: dict[tuple[str, str | None, str], list[float]]) -> list[Moment]:
        """The rarest first. A burst, such as a batch that is sent, counts as one."""
        duration, found = self._condition.duration, []
        for (service, called, _), seen in times.items():
            seen = sorted(at for at in seen if at < duration)
            bursts = [
                at for at, before in zip(seen, [-math.inf, *seen], strict=False) if at - before > _APART
            ]
            seconds_with_one = len({int(at * 2) for at in seen}) / 2
            if seconds_with_one <= _SELDOM * duration:
                found += [
                    (turn, len(bursts), Moment(at=round(at, 2), service=service, called=called))
                    for turn, at in enumerate(bursts[1:] + bursts[:1])
                ]
        return [moment for *_, moment in sorted(found, key=lambda each: each[:2])][:_MOST_MOMENTS]


def _judge_of(load: Load) -> Judge:
    """A score that is slow or costly runs only once, afterwards."""
    is_cheap = load.score in TASKS and load.judge is None and load.against != "reference"
    return Judge(load) if is_cheap else Judge.without_grading(load)
