from tests.support.runs import contained, local, needs_docker, needs_root, play

LOAD = {"url": "http://app:8000/", "rate": "4/s", "arrivals": "even", "deadline": "1s"}


@needs_docker
def test_lookups_of_far_names_fail_and_local_ones_work(tmp_path):
    def failing(mode, at):
        return {"name": mode, "at": at, "for": "1s", "fault": "dns", "mode": mode}

    scenario = {
        "services": {
            "app": contained("planted.py", "mended"),
            "llm": contained("answers.py", site="cloud", ready={"port": 8000}),
        },
        "load": [
            LOAD | {"name": "near", "fallback": {"json": "$.degraded"}},
            LOAD | {"name": "far", "url": "http://llm:8000/"},
        ],
        "duration": "7s",
        "timeline": [failing("nxdomain", "1.1s"), failing("servfail", "3.1s"), failing("timeout", "5.1s")],
    }
    run = play(tmp_path, scenario)
    for mode, far in (("nxdomain", "error"), ("servfail", "error"), ("timeout", "timeout")):
        outcomes = run.stressed["during"][mode]["outcomes"]
        assert min(outcomes["fallback"], outcomes[far]) >= 3, run.output
    assert all(fault["touched"]["lookups"] >= 6 for fault in run.stressed["faults"])
    assert all(r.get("status") == 200 for r in run.events("request") if r["at"] > 6.6)


@needs_docker
def test_exec_runs_in_the_service_and_a_failure_spoils_the_run(tmp_path):
    def running(name, script):
        return {
            "name": name,
            "at": "0.5s",
            "fault": "exec",
            "service": "app",
            "command": ["sh", "-c", script],
        }

    scenario = {
        "services": {"app": contained("answers.py")},
        "load": LOAD,
        "duration": "1s",
        "timeline": [
            running("slow", "sleep 2; echo in $(hostname)"),
            running("bad", "echo no index; exit 7"),
        ],
    }
    run = play(tmp_path, scenario)
    assert "in app" in run.log("app")
    (failure,) = [doubt for doubt in run.result["doubts"] if doubt["kind"] == "fault_failed"]
    assert failure["text"] == "bad at 500 ms failed: the command exited with code 7: no index"
    assert run.code == 3


@needs_root
def test_a_power_cut_of_local_processes_says_what_it_did_not_test(tmp_path):
    scenario = {
        "services": {"app": local("answers.py", site="cloud")},
        "load": LOAD | {"connection": "reuse"},
        "duration": "9s",  # A busy host takes seconds to start the service again.
        "timeline": [{"name": "cut", "at": "1.1s", "for": "2.5s", "fault": "power_cut", "site": "cloud"}],
    }
    run = play(tmp_path, scenario)
    assert {r["end"] for r in run.events("request") if 1.6 < r["at"] < 2.5} == {"timeout"}
    assert run.events("request")[-1]["status"] == 200
    assert any("unsynced writes were not tested" in note["text"] for note in run.result["notes"])
