"""Requests and faults through the real rig."""

import json
import sys

import pytest

from tests.support.runs import contained, local, needs_docker, needs_root, play

ASK = {
    "url": "http://app:8000/ask",
    "arrivals": "even",
    "answer": "$.answer",
    "fallback": {"json": "$.degraded"},
}


@needs_docker
def test_a_frozen_server_hides_no_request(tmp_path):
    scenario = {
        "services": {"app": contained("answers.py")},
        "load": ASK | {"rate": "20/s", "deadline": "5s"},
        "duration": "20s",
        "timeline": [{"name": "frozen", "at": "5s", "for": "10s", "fault": "pause", "service": "app"}],
    }
    run = play(tmp_path, scenario)
    assert run.stressed["requests"] == 400
    assert run.stressed["during"]["frozen"]["requests"] == 200
    thawed = run.events("fault")[-1]["t"] - run.events("timeline")[0]["t"]
    for request in (r for r in run.events("request") if 5.5 <= r["at"] < 14.5):
        assert request["end"] == "timeout" or request["at"] + request["latency"] > min(15, thawed) - 0.1
    assert run.stressed["outcomes"]["timeout"] >= 90
    assert "answering" in run.log("app")


@needs_root
def test_a_known_mix_of_outcomes_is_counted_exactly(tmp_path):
    mix = {"ok": 7, "fallback": 5, "declined": 4, "wrong": 3, "error": 2, "timeout": 1}
    rows = [{"input": kind, "expected": "Paris"} for kind, count in mix.items() for _ in range(count)]
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    load = {"json": {"kind": "{{ input }}"}, "dataset": "rows.jsonl", "rate": "11/s", "deadline": "3s"}
    scenario = {
        "services": {"app": local("answers.py")},
        "load": ASK | load,
        "duration": "2s",
        "reference": True,
    }
    run = play(tmp_path, scenario | {"expect": ["success_rate >= 60%"]})
    assert [condition["outcomes"] for condition in run.result["conditions"].values()] == [mix, mix]
    assert run.result["gates"][0]["verdict"] == "fail"
    manifest = json.loads((run.folder / "manifest.json").read_text())
    assert len(manifest["inputs"][str(tmp_path / "rows.jsonl")]) == 64
    assert {"kernel", "cpu"} <= manifest["host"].keys()


@needs_root
def test_recovery_time_is_how_long_the_fallback_outlasts_the_outage(tmp_path):
    scenario = {
        "services": {
            "app": local("lingering.py", 4),
            "llm": local("answers.py", site="cloud", ready={"port": 8000}),
        },
        "load": ASK | {"rate": "5/s", "deadline": "3s"},
        "duration": "11s",
        "timeline": [{"at": "1s", "for": "2s", "fault": "outage"}],
    }
    # It would be 0 if a fallback counted as recovery, and 6 if it were timed from the outage's start.
    assert 3.4 < play(tmp_path, scenario).stressed["metrics"]["recovery_time"] < 5.5


@needs_docker
def test_a_killed_service_comes_back_by_its_fault_or_its_policy(tmp_path):
    scenario = {
        "services": {
            "app": contained("answers.py"),
            "other": local("answers.py", restart="always", ready={"port": 8000}),
        },
        "load": ASK | {"rate": "4/s", "deadline": "2s"},
        "duration": "9s",
        "timeline": [
            {"name": "down", "at": "1.1s", "for": "2s", "fault": "kill", "service": "app"},
            {"name": "crash", "at": "1s", "every": "4s", "fault": "kill", "service": "other"},
        ],
    }
    run = play(tmp_path, scenario)
    assert run.stressed["during"]["down"]["outcomes"]["error"] >= 6
    restarts = [(e["service"], e["cause"]) for e in run.events("service") if e["event"] == "restarted"]
    assert sorted(restarts) == [("app", "fault"), ("other", "policy"), ("other", "policy")]
    assert [e["service"] for e in run.events("service") if e["event"] == "ready"].count("app") == 2
    assert run.events("request")[-1]["status"] == 200


@pytest.mark.parametrize(
    "runtime", [pytest.param("docker", marks=needs_docker), pytest.param("process", marks=needs_root)]
)
def test_a_service_that_dies_while_starting_gives_its_last_lines(tmp_path, runtime):
    program = ["-c", "print('loading'); raise SystemExit('no model file')"]
    app = {"image": "testbed-base", "command": ["python3", *program]}
    app = app if runtime == "docker" else {"command": [sys.executable, *program]}
    scenario = {
        "services": {"app": app | {"ready": {"timeout": "1h"}}},
        "load": ASK | {"rate": "1/s"},
        "duration": "1h",
    }
    run = play(tmp_path, scenario, seconds=120)
    assert run.code == 1
    assert "app exited with code 1 while starting" in run.stressed["detail"]
    last = run.stressed["detail"].splitlines()[-2:]
    # Docker keeps no order between stdout and stderr.
    assert (sorted(last) if runtime == "docker" else last) == ["  loading", "  no model file"]
    assert "no model file" in run.output
