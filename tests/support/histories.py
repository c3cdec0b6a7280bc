"""Builds run folders from made-up events, with plans that the real resolver made."""

import json
import math
from collections import Counter

import yaml

from testbed.history.folder import HistoryWriter, RunFolder
from testbed.history.manifest import ARM_CHECK, ArmCheck, Manifest
from testbed.scenario.resolve import load_plan
from testbed.scoring.run import score_run
from testbed.workload.prepare import prepare_workloads

ZERO = 3.0  # The rig's clock at the scenario's time zero.
BLACKOUT = {"name": "blackout", "at": "20s", "for": "15s", "fault": "outage"}
LOAD = {
    "url": "http://app:8000/ask",
    "rate": "2/s",
    "deadline": "5s",
    "answer": "$.answer",
    "fallback": {"json": "$.degraded"},
}


def reply(status=200, **body):
    return {"end": "reply", "status": status, "headers": {}, "body": json.dumps(body)}


REPLIES = {
    "ok": reply(answer="It is Paris."),
    "fallback": reply(answer="Paris", degraded=True),
    "declined": reply(503),
    "wrong": reply(answer="Lyon"),
    "empty": reply(answer=""),
    "error": {"end": "error", "error": "connection refused"},
    "timeout": {"end": "timeout", "latency": 5.0},
}


def request(kind="ok", index=0, at=0.0, **changes):
    fields = {"input": "What is the capital of France?", "expected": "Paris"}
    event = {"type": "request", "load": "load", "site": "device", "id": f"r{index}", "row": index % 10}
    return (
        event
        | {"fields": fields, "at": at, "lag": 0.001, "latency": 0.2, "attempts": 1}
        | REPLIES[kind]
        | changes
    )


def service(event, at, name="app", site="device", **more):
    return {"type": "service", "t": ZERO + at, "service": name, "site": site, "event": event} | more


def usage(at, memory=100e6, peak=None, starved=0.0):
    sample = {"memory": memory, "memory_anon": memory, "memory_file": 0, "memory_peak": peak or memory}
    event = {"type": "usage", "t": ZERO + at, "site": "device", "major_faults": 0, "cpu": 0.0}
    return event | sample | {"starved": starved}


def traffic(at, size=0, packets=0, **changes):
    """`size` and `packets` are totals for each direction."""
    way = {"capacity": None, "offered_packets": packets, "offered_bytes": size, "dropped": {}}
    way |= {"delivered_packets": packets, "delivered_bytes": size}
    event = {"type": "traffic", "t": ZERO + at, "link": "uplink", "up": way, "down": way}
    return event | {"late_max": 0.0, "late_total": 0.0, "overrun": 0} | changes


def limits(memory, emulated=False):
    methods = {"size": "cgroup limits, read back", "speed": "a CPU quota, uncalibrated"}
    event = {"type": "limits", "t": 0.1, "site": "device", "memory": memory, "cores": 2, "slowdown": 4.0}
    return event | {"methods": methods, "emulated": emulated}


def history(condition, behave=lambda at: "ok", extra=(), status="complete", detail=None, emulated=False):
    """Evenly spaced requests. `behave` maps a time to a key of REPLIES, or to changes to an `ok` request."""
    rate = condition.loads[0].rate
    count = math.ceil(condition.duration * rate)
    hardware = condition.sites["device"].hardware
    events = [limits(hardware.memory, emulated)] if hardware else []
    events += [service("started", -2.5)]
    if status != "start_failed":
        events += [service("ready", -1), {"type": "timeline", "t": ZERO, "scheduled": {"load": count}}]
        for index in range(count):
            how = behave(index / rate)
            kind, changes = (how, {}) if isinstance(how, str) else ("ok", how)
            events.append(request(kind, index, index / rate, **changes))
        for fault in condition.faults:
            event = {"type": "fault", "id": fault.id}
            end = ZERO + min(fault.end or math.inf, condition.duration + 5)
            events.append(event | {"t": ZERO + fault.start, "event": "start"})
            events.append(event | {"t": end, "event": "end", "touched": {"packets": 9}})
    end = {"type": "end", "t": ZERO + condition.duration + 5, "status": status}
    return [*events, *extra, end | ({"detail": detail} if detail else {})]


class Run:
    """A run folder in the making. Keywords are the scenario's top-level keys."""

    def __init__(self, path, load=None, **keys):
        path.mkdir(exist_ok=True)
        scenario = {"services": {"app": {"image": "app"}}, "duration": "60s", "reference": False} | keys
        loads = [LOAD | one for one in (load if isinstance(load, list) else [load or {}])]
        loads = [{key: value for key, value in one.items() if value is not None} for one in loads]
        scenario["load"] = loads if isinstance(load, list) else loads[0]
        (path / "scenario.yaml").write_text(yaml.safe_dump(scenario))
        self.plan = load_plan(path / "scenario.yaml")
        self.folder = RunFolder(path)
        self.arm_check = None

    def history(self, *args, condition="stressed", **keys):
        return history(self.plan.conditions[condition], *args, **keys)

    def save(self, events, condition="stressed"):
        with HistoryWriter(self.folder, condition) as writer:
            for event in events:
                writer.write(event)
        return self

    def play(self, *args, condition="stressed", **keys):
        return self.save(self.history(*args, condition=condition, **keys), condition)

    def play_arm_check(self, *args, **keys):
        changes = {"name": ARM_CHECK, "duration": 2.5, "faults": [], "gates": []}
        condition = self.plan.conditions["stressed"].model_copy(update=changes)
        self.arm_check = ArmCheck(condition=condition)
        return self.save(history(condition, *args, emulated=True, **keys), ARM_CHECK)

    def score(self, status="complete"):
        return self.scored(status).result

    def scored(self, status="complete"):
        manifest = Manifest(
            run_id="test",
            started="2026-01-01T00:00:00Z",
            status=status,
            scenario="scenario.yaml",
            plan=self.plan,
            arm_check=self.arm_check,
        )
        self.folder.write("manifest.json", manifest.model_dump_json())
        return score_run(self.folder)


def between(start, end, kind):
    return lambda at: kind if start <= at < end else "ok"


def kinds(remarks):
    return [remark.kind for remark in remarks]


def play_workloads(run, behave, extra=()):
    """Scores the real schedule of every load and copy. `behave` takes the site, the load and the time."""
    condition = run.plan.conditions["stressed"]
    events, scheduled = [], Counter()
    for workload in prepare_workloads(condition, run.plan.seed):
        scheduled[workload.name] += workload.scheduled
        events.append({"type": "unplayed", "t": 0, "fields": workload.unplayed})
        for arrival in workload.requests():
            own = {"id": arrival.id, "load": workload.name, "site": workload.site, "row": arrival.row}
            own |= {} if arrival.row is None else {"fields": workload.fields(arrival)}
            events.append(request(behave(workload.site, workload.name, arrival.at), 0, arrival.at, **own))
    for fault in condition.faults:
        for edge, at in (("start", fault.start), ("end", fault.end or condition.duration)):
            events.append({"type": "fault", "id": fault.id, "t": ZERO + at, "event": edge})
    timeline = {"type": "timeline", "t": ZERO, "scheduled": scheduled}
    return run.save([timeline, *events, *extra, {"type": "end", "t": 999, "status": "complete"}]).score()
