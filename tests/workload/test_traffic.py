"""Setup, copies of a site and a locustfile, on the real rig."""

import json
import os
import sys

import pytest

from testbed.errors import InputError
from testbed.workload.locustfiles import check_locustfile
from tests.support.runs import REPOSITORY, needs_root, play

PHONES = REPOSITORY / "scenarios" / "phones.yaml"
API = {"command": [sys.executable, str(PHONES.parent / "phones" / "service.py")]}
SIGN_IN = {"name": "sign in", "url": "http://api:8000/login", "json": {"user": "clinic", "password": "demo"}}
LOCUSTFILE = """
from locust import FastHttpUser, HttpUser, constant, task

class Reader(HttpUser):
    wait_time = constant(0.2)

    @task
    def models(self):
        self.client.get("/v1/models")

class Asker(FastHttpUser):
    @task
    def ask(self):
        self.client.post("/v1/chat/completions", json={"messages": [{"role": "user", "content": "hi"}]})
"""


@needs_root
def test_thirty_phones(tmp_path):
    shorter = ["--set", "duration=2s", "--set", "load.arrivals=even", "--only", "stressed"]
    run = play(tmp_path, PHONES, *shorter)
    assert (run.stressed["requests"], run.stressed["outcomes"]["ok"]) == (30, 30), run.output
    assert len({event["site"] for event in run.events("request")}) == 30
    assert len({event["link"] for event in run.events("traffic")}) == 30
    assert min(event["latency"] for event in run.events("request")) > 3.2  # Four round trips on 2G.
    assert [event["phase"] for event in run.events("phase")][:3] == ["starting", "setup", "load"]


@needs_root
def test_each_copy_signs_in_to_its_own_service(tmp_path):
    chat = {"name": "chat", "protocol": "openai-chat", "url": "http://llm:8000", "rate": "2/s"}
    upload = {"url": "http://api:8000/jobs", "files": {"audio": str(PHONES.parent / "phones" / "clip-1.wav")}}
    signed = upload | {"headers": {"Authorization": "Bearer {{ token }}"}}
    scenario = {
        "sites": {"device": {"count": 2}},
        "services": {"api": API, "llm": {"builtin": "llm", "site": "cloud"}},
        "setup": [SIGN_IN | {"save": {"token": "$.token"}}, signed],
        "load": [
            signed | {"rate": "2/s", "arrivals": "even"},
            chat | {"json": {"messages": [{"role": "user", "content": "{{ token }}"}]}, "arrivals": "even"},
        ],
        "duration": "1s",
    }
    run = play(tmp_path, scenario)
    assert run.stressed["outcomes"]["ok"] == 8, run.output
    assert [run.log(f"api.device-{n}").count("POST /jobs") for n in (1, 2)] == [3, 3]
    said = {event["body"] for event in run.events("request") if event["load"] == "chat"}
    assert said == {"This is a simulated reply to: [token]"}
    assert any("simulated language model" in note["text"] for note in run.result["notes"])


@needs_root
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core has room for only one generator")
def test_a_busy_generator_gets_help_and_loses_nothing(tmp_path):
    # Many small costs, not a few large ones, so that even a swamped generator gets a turn to ask for help.
    (tmp_path / "big.json").write_text(json.dumps([[number] for number in range(500)]))
    costly = {"url": "http://files:8000/big.json", "save": {"all": "$..*"}}
    scenario = {
        "services": {"files": {"command": [sys.executable, "-m", "http.server", "8000"]}},
        "load": {"steps": [costly], "rate": "600/s", "arrivals": "even", "deadline": "300ms"},
        "duration": "5s",
    }
    run = play(tmp_path, scenario)
    assert [note["kind"] for note in run.events("note")].count("generator") >= 1, run.output
    assert sorted(event["id"] for event in run.events("request")) == sorted(f"load-{n}" for n in range(3000))


@needs_root
def test_a_failing_setup_names_its_step(tmp_path):
    load = {"url": "http://api:8000/", "rate": "1/s"}
    run = play(
        tmp_path, {"services": {"api": API}, "setup": SIGN_IN | {"json": {}}, "load": load, "duration": "1s"}
    )
    (end,) = run.events("end")
    assert (run.code, end["status"]) == (1, "start_failed")
    assert end["detail"] == """setup step 'sign in' failed: status 401: {"error": "wrong user or password"}"""


@needs_root
def test_a_locustfile_is_recorded_to_its_last_request(tmp_path):
    (tmp_path / "users.py").write_text(LOCUSTFILE)
    scenario = {
        "services": {"llm": {"builtin": "llm", "site": "cloud", "ttft": "1m"}},
        "load": {"locustfile": "users.py", "url": "http://llm:8000", "users": 2, "deadline": "1s"},
        "duration": "1s",
    }
    run = play(tmp_path, scenario)
    outcomes = run.stressed["outcomes"]
    assert (outcomes["timeout"], outcomes["error"]) == (1, 0), run.output
    assert outcomes["ok"] >= 2
    assert run.events("timeline")[-1]["scheduled"] == {"load": run.stressed["requests"]}
    assert any("closed-loop" in note["text"] for note in run.result["notes"])


def test_a_bad_locustfile_is_bad_input(tmp_path):
    (tmp_path / "users.py").write_text("\nimport nothing_here")
    with pytest.raises(InputError, match="line 2: ModuleNotFoundError"):
        check_locustfile(str(tmp_path / "users.py"), None)
