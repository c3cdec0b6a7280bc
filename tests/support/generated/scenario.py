"""A design as a folder that `testbed run` can play. It uses only keys that every release accepts."""

import json
import shutil
import sys
from dataclasses import asdict
from pathlib import Path

from tests.support.generated.parts import ROWS
from tests.support.generated.services import right_answer

FAULT = "trouble"
POLL_EVERY = 0.5
LOAD_ATTEMPTS, LOAD_BACKOFF = 3, 0.1
SLOW_BY = 2.5


def far_service(design):
    return "store" if design.writes else "model"


def service_names(design):
    """In the order in which they start."""
    near = ["index"] * bool(design.index_calls) + ["standby"] * (design.fallback == "standby")
    near += ["gateway"] * design.has_gateway
    return [far_service(design), *near, "app"]


def _services(design):
    services = {
        name: {"command": [sys.executable, "-S", "-B", "-m", "system.process", name], "ready": {"port": 8000}}
        for name in service_names(design)
    }
    services[far_service(design)]["site"] = "cloud"
    services["app"]["depends_on"] = {
        name: {"condition": "service_healthy"} for name in service_names(design)[:-1]
    }
    return services


def _load(design):
    load = {"rate": f"{design.rate}/s", "arrivals": design.arrivals, "deadline": f"{design.deadline}s"}
    load["connection"] = "reuse" if design.load_reuses else "new"
    if design.load_retries:
        load["retry"] = {"attempts": LOAD_ATTEMPTS, "backoff": f"{LOAD_BACKOFF}s"}
    return load | (_writing(design) if design.writes else _asking(design))


def _asking(design):
    rules = {"json": "$.degraded", "header": "X-Degraded", "service": "standby"}
    return {
        "url": "http://app:8000/ask",
        "json": {"id": "{{ id }}", "row": "{{ number }}"},
        "dataset": "questions.jsonl",
        "answer": "$.answer",
    } | ({"fallback": {design.marker: rules[design.marker]}} if design.marker else {})


def _writing(design):
    write = {"url": "http://app:8000/notes", "json": {"id": design.prefix + "{{ id }}"}}
    poll = {"every": f"{POLL_EVERY}s", "until": {"json": "$.state", "equals": "done"}}
    steps = [write | {"save": {"job": "$.job"}}, {"url": "http://app:8000/jobs/{{ job }}", "poll": poll}]
    verify = {"url": "http://store:8000/rows", "ids": "$.ids[*]", "within": f"{design.within}s"}
    return ({"steps": steps} if design.polled else write) | {"verify": verify}


def _fault(design):
    far = {"service": far_service(design)}
    http = far | {"fault": "http", "port": 8000}
    return {
        "drop": {"fault": "outage"},
        "reject": {"fault": "outage", "mode": "reject"},
        "503": http | {"status": 503},
        "429": http | {"status": 429, "retry_after": "1s", "path": "/v1"},
        "slow": http | {"delay": f"{SLOW_BY}s"},
        "kill": far | {"fault": "kill"},
        "pause": far | {"fault": "pause"},
        "kill_app": {"fault": "kill", "service": "app"},
    }[design.fault] | {"name": FAULT, "at": f"{design.before:g}s", "for": f"{design.lasts}s"}


def write_scenario(design, folder: Path, gates=()) -> Path:
    scenario = {
        "name": f"generated-{design.seed}",
        "seed": design.seed,
        "links": {"uplink": {"rtt": f"{design.rtt}s"}},
        "services": _services(design),
        "load": _load(design),
        "duration": f"{design.duration:g}s",
        "reference": design.reference and {"duration": "3s"},
        "timeline": [_fault(design)],
        "expect": [str(gate) for gate in gates],
    }
    rows = ({"input": f"Where is item {n}?", "number": n, "expected": right_answer(n)} for n in range(ROWS))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "questions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "scenario.yaml").write_text(json.dumps(scenario, indent=1))
    return folder / "scenario.yaml"


def write_programs(design, folder: Path) -> None:
    (folder / "design.json").write_text(json.dumps(asdict(design), indent=1))
    (folder / "system").mkdir()
    for name in ("process.py", "services.py", "client.py"):
        shutil.copy(Path(__file__).with_name(name), folder / "system")
