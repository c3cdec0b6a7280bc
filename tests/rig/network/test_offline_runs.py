"""Services with real resolvers meet a link that is down."""

import pytest

from tests.support.runs import contained, local, needs_docker, needs_root, play

LOAD = {"url": "http://app:8000/", "rate": "4/s", "arrivals": "even", "deadline": "1s"}
IMPATIENT = {"RES_OPTIONS": "timeout:2 attempts:1"}  # Or each lost lookup would take 10 s.


@needs_root
def test_a_fallback_behind_a_lookup_comes_too_late_in_an_outage(tmp_path):
    scenario = {
        "services": {
            "app": local("asks_by_name.py"),
            "llm": local("answers.py", site="cloud", aliases=["api.llm.example"], ready={"port": 8000}),
        },
        "load": LOAD | {"fallback": {"json": "$.degraded"}},
        "duration": "2s",
        "timeline": [{"name": "dark", "at": "0.85s", "fault": "outage"}],
        "expect": ["success_rate >= 95% during dark"],
    }
    run = play(tmp_path, scenario)
    assert run.stressed["during"]["dark"]["outcomes"]["timeout"] == 4, run.output
    assert run.result["gates"][0]["verdict"] != "pass"
    assert "app's lookups of api.llm.example hung" in run.findings("stalled_lookups")[0]["text"]
    assert not run.findings("undeclared_host")


@pytest.mark.parametrize(
    "service", [pytest.param(contained, marks=needs_docker), pytest.param(local, marks=needs_root)]
)
def test_an_update_check_holds_up_an_offline_start_and_is_named(tmp_path, service):
    urls = ["http://models.hub.example/weights", "http://203.0.113.9/"]
    scenario = {
        "profile": "offline",
        "services": {"app": service("asks_by_name.py", *urls, environment=IMPATIENT)},
        "load": LOAD | {"deadline": "5s"},
        "duration": "0.25s",
    }
    run = play(tmp_path, scenario)
    assert run.stressed["metrics"]["startup_time"] > 2, run.output
    (finding,) = run.findings("undeclared_host")
    assert "app tried to reach 203.0.113.9, api.llm.example, models.hub.example" in finding["text"]
