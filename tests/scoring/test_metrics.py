import pytest

from tests.support.histories import BLACKOUT, REPLIES, Run, between, request, service, traffic, usage

MIX = ["ok"] * 9 + ["fallback"] * 4 + ["declined"] + ["wrong"] * 3 + ["error"] + ["timeout"] * 2


def stressed(run):
    return run.score().conditions["stressed"]


def test_a_known_mix_is_counted_exactly_and_warm_up_is_not(tmp_path):
    run = Run(tmp_path).play(lambda at: MIX[int(at * 2) % 20], [request("error", at=-1)])
    result = stressed(run)
    assert result.outcomes == {
        "ok": 54,
        "fallback": 24,
        "declined": 6,
        "wrong": 18,
        "error": 6,
        "timeout": 12,
    }
    wanted = {"success_rate": 0.65, "reply_rate": 0.8, "silent_failure_rate": 0.15, "quality": 0.65}
    wanted |= {"timeout_rate": 0.1, "latency_p50": 0.2, "latency_p95": 5}
    assert {name: result.metrics[name] for name in wanted} == wanted
    assert result.at_least == {"latency_p95": 5, "latency_p99": 5, "latency_max": 5}
    assert run.score().model_dump_json() == run.score().model_dump_json()


def test_a_request_belongs_to_the_window_in_which_it_was_scheduled(tmp_path):
    flap = {"name": "flap", "at": "10s", "for": "5s", "every": "20s", "fault": "outage"}
    result = stressed(Run(tmp_path, timeline=[flap]).play(between(10, 15, "timeout")))
    assert [(f.requests, f.outcomes["timeout"]) for f in result.faults] == [(10, 10), (10, 0), (10, 0)]
    assert result.during["flap"].metrics["timeout_rate"] == 1 / 3


def test_retention_is_against_the_same_rows(tmp_path):
    run = Run(tmp_path, reference={"duration": "2s"})
    run.play(between(0, 1, "wrong"), condition="reference")  # Rows 0 to 3, of which 2 and 3 are right.
    run.play(lambda at: "ok" if int(at * 2) % 10 in (2, 7, 8, 9) else "timeout")
    assert stressed(run).metrics["quality_retention"] == 0.5


@pytest.mark.parametrize(("reference", "noted"), [("20s", True), ("60s", False)])
def test_retention_that_misses_part_of_the_run_says_so(tmp_path, reference, noted):
    run = Run(tmp_path, reference={"duration": reference})
    run.play(lambda at: {"row": int(at * 2)}, condition="reference")
    run.play(lambda at: {"row": int(at * 2)} | (REPLIES["timeout"] if at >= 40 else {}))
    said = (
        "quality_retention covers only the 40 of 120 requests whose rows the reference played;"
        " their quality is 100%, and the others' 50%"
    )
    assert [note.text for note in run.score().notes if note.kind == "retention"] == [said] * noted


def test_bytes_count_both_ways_from_time_zero(tmp_path):
    samples = [traffic(-0.1, 9000), traffic(20, 29_000), traffic(35, 59_000), traffic(65, 69_000)]
    result = stressed(Run(tmp_path, timeline=[BLACKOUT]).play(extra=samples))
    assert result.metrics["bytes_per_request"] == 1000
    assert result.faults[0].metrics["bytes_per_request"] == 2000


def test_site_metrics_are_the_devices_and_mishaps_name_the_service(tmp_path):
    events = [
        usage(1, 100, peak=900),
        usage(25, 300, peak=900),
        service("oom_killed", 22),
        service("exited", 22, cause="oom", exit_code=137),
        service("restarted", 23, cause="policy"),
        service("ready", 25),
        service("restarted", 50, cause="fault"),
        service("ready", 51),
        service("oom_killed", 5, "llm", "cloud"),
        service("exited", 9, "db", "cloud", cause="itself", exit_code=3),
        {"type": "phase", "t": 70, "phase": "stopping"},
        service("exited", 68, exit_code=143),
    ]
    result = Run(tmp_path, timeline=[BLACKOUT]).play(extra=events).score()
    condition = result.conditions["stressed"]
    names = ("peak_memory", "oom_kills", "restarts", "startup_time")
    assert [condition.metrics[name] for name in names] == [900, 1, 1, 2]
    assert [condition.faults[0].metrics[name] for name in names] == [300, 1, 1, 2]
    assert condition.sites["cloud"].metrics["oom_kills"] == 1
    mishaps = [(finding.kind, finding.service) for finding in result.findings]
    assert mishaps == [("oom_kill", "app"), ("oom_kill", "llm"), ("exited", "db")]


@pytest.mark.parametrize(
    ("later", "verdict", "value", "at_least"),
    [
        ([service("ready", 39.7)], "fail", 9.7, None),
        ([service("ready", 31)], "pass", 1.5, None),
        ([], "fail", None, 30),
        (
            [service("exited", 31, cause="fault"), service("restarted", 50), service("ready", 52)],
            "pass",
            2,
            None,
        ),
        (
            [service("exited", 31, cause="itself"), service("restarted", 33), service("ready", 34)],
            "fail",
            4,
            None,
        ),
    ],
)
def test_start_up_takes_in_the_slowest_restart(tmp_path, later, verdict, value, at_least):
    run = Run(tmp_path, expect=["startup_time <= 3s"])
    gate = run.play(extra=[service("restarted", 30, cause="fault"), *later]).score().gates[0]
    assert (gate.verdict, gate.value, gate.at_least) == (verdict, value, at_least)
