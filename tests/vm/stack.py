"""A Compose stack that meets an outage, a memory limit, pacing and a power cut, on any engine."""

import json
import shutil
from pathlib import Path
from statistics import median

from tests.support.runs import play

MB = 2**20
READY = {"ready": {"timeout": "5m"}}
# Long enough for an emulated processor's lateness to be within what a run forgives.
LOAD = {"arrivals": "even", "deadline": "20s"}
SCENARIO = {
    "compose": "compose.yaml",
    "profile": "3G",
    "links": {"uplink": {"engine": "tc"}},
    "sites": {"device": {"hardware": {"memory": "100MB", "cores": 1, "slowdown": 3}}},
    "services": {"app": READY, "index": READY, "api": READY | {"site": "cloud"}},
    "load": [
        LOAD | {"name": "hoard", "url": "http://index:8000/50", "rate": "6/min"},
        LOAD
        | {"name": "ask", "url": "http://app:8000/", "rate": "30/min", "fallback": {"json": "$.degraded"}},
    ],
    "duration": "60s",
    "timeline": [
        {"name": "blackout", "at": "15s", "for": "6s", "fault": "outage"},
        {"name": "dark", "at": "27s", "for": "12s", "fault": "power_cut", "site": "device"},
    ],
}


def play_the_stack(folder, **options):
    shutil.copytree(Path(__file__).with_name("stack_files"), folder, dirs_exist_ok=True)
    run = play(folder, SCENARIO, seconds=7200, **options)
    assert run.stressed["status"] == "complete", run.output
    doubts = {doubt["kind"] for doubt in run.result["doubts"]}
    assert doubts <= {"starved", "fault_late", "link_late", "generator_late"}, run.output

    assert "outage" in run.events("traffic")[-1]["up"]["dropped"]
    assert run.stressed["during"]["blackout"]["outcomes"]["fallback"] >= 2

    [limits] = run.events("limits")
    assert limits["memory"] == 100 * MB and "cgroup v2" in limits["methods"]["size"]
    assert 70 * MB < run.stressed["metrics"]["peak_memory"] <= 100 * MB
    exits = {(e["service"], e["cause"], e["exit_code"]) for e in run.events("service") if "exit_code" in e}
    assert exits == {("index", "oom", 137), ("app", "fault", 137)}

    answers = [json.loads(e["body"]) for e in run.events("request") if "slowdown" in e.get("body", "")]
    assert 2.4 < median(answer["slowdown"] for answer in answers) < 3.9

    first, second = [
        json.loads(line.split("found ")[1]) for line in run.log("app").splitlines() if "found {" in line
    ]
    assert (first["name"], first["is_on_loopback"], first["weights_read"] >= 4 * MB) == ("app", False, True)
    assert second["unsynced"] < second["synced"] == 14
    # Not `recovery_time`, which also waits for the service that ran out of memory for good.
    last = [event for event in run.events("request") if event["load"] == "ask" and event["at"] >= 50]
    assert len(last) == 5 and all("slowdown" in event.get("body", "") for event in last)
    return run
