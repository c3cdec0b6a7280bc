"""Each planted bug is caught and named, and its mended twin is not."""

import pytest

from testbed.history.calls import Call
from tests.support.runs import REPOSITORY, local, needs_docker, needs_root, play

LOAD = {"rate": "4/s", "arrivals": "even", "deadline": "2s", "answer": "$.answer"}
MARKED = {"fallback": {"json": "$.degraded"}}
REFUSING = {"name": "trouble", "at": "2s", "for": "3s", "fault": "http", "service": "llm", "port": 8000}
OUTAGE = {"name": "trouble", "at": "2s", "for": "4s", "fault": "outage"}
BUGS = {
    "no_timeout",
    "retry_storm",
    "retry_after_ignored",
    "empty_replies",
    "stuck_on_fallback",
    "memory_growth",
    "unmarked_fallback",
}


def system(behaviour, fault, duration="8s", load=MARKED, **more):
    services = {
        "app": local("planted.py", behaviour),
        "llm": local("answers.py", site="cloud", ready={"port": 8000}),
    }
    return {
        "services": services | more,
        "load": LOAD | load | {"url": "http://app:8000/ask"},
        "duration": duration,
        "timeline": [fault],
    }


def bugs(run):
    return {finding["kind"] for finding in run.result["findings"]} & BUGS


@needs_root
@pytest.mark.parametrize(
    ("behaviour", "fault", "duration", "named"),
    [
        ("no_timeout", OUTAGE, "3.5s", {"no_timeout"}),
        ("hoards_and_never_closes", OUTAGE, "9s", {"memory_growth", "stuck_on_fallback"}),
        ("closes", OUTAGE, "9s", set()),
        ("empty_200", REFUSING | {"status": 500}, "3s", {"empty_replies"}),
        ("backoff", REFUSING | {"status": 500}, "8s", set()),
    ],
)
def test_a_bug_is_named_and_a_sound_system_is_not_accused(tmp_path, behaviour, fault, duration, named):
    run = play(tmp_path, system(behaviour, fault, duration) | {"expect": ["recovery_time <= 1.9s"]})
    assert bugs(run) == named, run.output
    if "stuck_on_fallback" in named:
        assert run.result["gates"][0]["verdict"] == "fail"
    if not named:
        assert run.stressed["metrics"]["success_rate"] == 1
        assert run.result["gates"][0]["verdict"] == "pass"


@needs_root
def test_retries_without_backoff_are_counted_and_ignore_retry_after(tmp_path):
    fault = REFUSING | {"at": "1.9s", "status": 429, "retry_after": "1s"}
    run = play(tmp_path, system("no_backoff", fault, "5s"))
    assert bugs(run) == {"retry_storm", "retry_after_ignored"}, run.output
    assert run.stressed["metrics"]["retry_amplification"] == pytest.approx(5, abs=0.5)
    # The proxy counts what it refused, and the record of calls is read from packets.
    endings = [Call(*call).ending for event in run.events("calls") for call in event["calls"]]
    assert run.stressed["faults"][0]["touched"]["calls"] == endings.count(429) > 40


@needs_root
def test_honouring_retry_after_is_credited(tmp_path):
    run = play(tmp_path, system("honours_advice", REFUSING | {"status": 429, "retry_after": "1s"}, "6s"))
    assert bugs(run) == set(), run.output
    assert run.findings("retry_after_honoured")


@needs_root
def test_an_unmarked_fallback_is_inferred_from_calls_to_it(tmp_path):
    fault = REFUSING | {"at": "1.1s", "for": "2s", "status": 503}
    spare = local("answers.py", ready={"port": 8000})
    run = play(tmp_path, system("unmarked", fault, "5s", {"fallback": {"service": "spare"}}, spare=spare))
    refused = run.stressed["faults"][0]["touched"]["calls"]
    assert refused >= 7
    assert run.stressed["outcomes"]["fallback"] == refused
    assert run.stressed["outcomes"]["ok"] == 20 - refused
    assert bugs(run) == {"unmarked_fallback"}


@needs_docker
@pytest.mark.parametrize(
    ("bug", "named"), [("", set()), ("no-fsync", {"lost_writes"}), ("no-dedupe", {"duplicate_writes"})]
)
def test_a_sync_queue_under_a_power_cut(tmp_path, monkeypatch, bug, named):
    monkeypatch.setenv("BUG", bug)
    timeline = "[{at: 1s, for: 3s, fault: outage}, {name: cut, at: 3s, for: 1.5s, fault: power_cut}]"
    settings = ["duration=6s", f"timeline={timeline}", "load.verify.within=4s", "load.arrivals=even"]
    arguments = [word for setting in settings for word in ("--set", setting)]
    run = play(tmp_path, REPOSITORY / "scenarios/sync-queue.yaml", "--profile", "lte", *arguments)
    metrics = run.stressed["metrics"]
    assert {key for key in ("lost_writes", "duplicate_writes") if metrics[key]} == named, run.output
    assert {key for key in ("lost_writes", "duplicate_writes") if run.findings(key)} == named
    assert not [note for note in run.result["notes"] if note["kind"] == "unsynced_writes"]
    # Silent, not refusing: no FIN and no reset.
    assert run.stressed["during"]["cut"]["outcomes"]["timeout"] >= 1
    if bug == "no-fsync":
        assert "acknowledged before being synced" in run.findings("lost_writes")[0]["text"]
    else:
        assert 0 < metrics["sync_time"] < 6
