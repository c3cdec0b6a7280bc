"""Which failed gates count against a system, on made-up histories."""

import pytest

from testbed.experiments.explore.fairness import judge
from testbed.experiments.explore.watching import Watcher
from tests.support.histories import ZERO, Run, between, service

SERVICES = {"app": {"image": "app"}, "llm": {"image": "llm", "site": "cloud"}, "standby": {"image": "llm"}}
SUCCESS, RECOVERY, SILENT = "success_rate >= 95%", "recovery_time <= 2s", "silent_failure_rate == 0%"


def kill(name):
    return {"at": "10s", "for": "10s", "fault": "kill", "service": name}


def run_of(folder, timeline, gate, **keys):
    return Run(folder, **{"services": SERVICES, "timeline": timeline, "expect": [gate]} | keys)


OUTAGE = {"at": "10s", "for": "10s", "fault": "outage"}
TOLD_TO_WAIT = OUTAGE | {"fault": "http", "service": "llm", "port": 80, "status": 429, "retry_after": "5s"}


@pytest.mark.parametrize(
    ("timeline", "gate", "behave", "extra", "is_broken"),
    [
        ([kill("app")], SUCCESS, between(10, 20, "error"), [], False),
        ([OUTAGE | {"fault": "power_cut"}], SUCCESS, between(10, 20, "timeout"), [], False),
        ([kill("app")], SUCCESS, between(10, 30, "error"), [], True),
        ([kill("app")], SILENT, between(20, 21, "wrong"), [], True),
        ([kill("llm")], SUCCESS, between(10, 20, "error"), [], True),
        ([OUTAGE], SUCCESS, between(10, 20, "declined"), [], True),
        ([OUTAGE, kill("standby")], SUCCESS, between(10, 20, "declined"), [], False),
        ([OUTAGE, kill("standby")], SUCCESS, between(10, 20, "timeout"), [], True),
        ([TOLD_TO_WAIT], RECOVERY, between(10, 25, "fallback"), [], False),
        ([TOLD_TO_WAIT], RECOVERY, between(10, 29, "fallback"), [], True),
        ([kill("llm")], RECOVERY, between(10, 25, "error"), [service("ready", 24, "llm", "cloud")], False),
        ([kill("llm")], RECOVERY, between(10, 25, "error"), [service("ready", 20.2, "llm", "cloud")], True),
        ([OUTAGE], "time_to_fallback <= 1s", lambda at: "ok", [], False),
        ([OUTAGE], "time_to_fallback <= 1s", between(10, 20, "error"), [], True),
    ],
)
def test_a_failure_counts_only_if_some_system_could_have_avoided_it(
    tmp_path, timeline, gate, behave, extra, is_broken
):
    scored = run_of(tmp_path, timeline, gate).play(behave, extra).scored()
    assert scored.result.verdict == "fail"
    assert list(judge(scored).broken) == [gate] * is_broken


def test_an_outage_shuts_an_entry_that_lies_beyond_it(tmp_path):
    run = run_of(tmp_path, [OUTAGE], SUCCESS, services={"app": {"image": "app", "site": "cloud"}})
    assert judge(run.play(between(10, 20, "timeout")).scored()).held == [SUCCESS]


@pytest.mark.parametrize(
    ("kept", "is_broken"), [(range(40, 120), False), ([*range(15), *range(40, 120)], True)]
)
def test_a_store_that_keeps_nothing_is_a_stand_in_and_one_that_loses_some_is_not(tmp_path, kept, is_broken):
    verify = {"url": "http://llm:8000/", "ids": "$.ids[*]"}
    run = run_of(
        tmp_path, [kill("llm")], "lost_writes == 0", load={"json": {"id": "{{ id }}"}, "verify": verify}
    )
    look = {"type": "writes", "t": 99, "url": verify["url"], "within": 60, "problem": None}
    ruling = judge(run.play(extra=[look | {"arrived": {f"r{n}": (30, 1) for n in kept}}]).scored())
    assert (bool(ruling.broken), bool(ruling.notes)) == (is_broken, not is_broken)


def test_a_system_that_is_not_back_by_the_end_is_neither_blamed_nor_passed(tmp_path):
    gate = "recovery_time <= 50s"
    ruling = judge(run_of(tmp_path, [OUTAGE], gate).play(between(10, 99, "fallback")).scored())
    assert (ruling.broken, ruling.held, ruling.unfinished) == ({}, [], [gate])


@pytest.mark.parametrize(
    ("event", "count"),
    [
        (service("exited", 30, "llm", "cloud", exit_code=1, cause="itself"), 1),
        (service("exited", 30, exit_code=137, cause="oom"), 1),
        (service("exited", 10, exit_code=137, cause="fault"), 0),
        (service("exited", -1, "standby", exit_code=0, cause="itself"), 0),
    ],
)
def test_a_crash_is_an_end_that_nobody_planned_on_any_site(tmp_path, event, count):
    result = run_of(tmp_path, [], "crashes == 0").play(extra=[event]).score()
    assert result.conditions["stressed"].metrics["crashes"] == count


@pytest.mark.parametrize(
    ("gate", "behave", "settled_at"),
    [
        (SILENT, between(12, 13, "wrong"), 12),
        ("silent_failure_rate <= 2%", between(12, 20, "wrong"), 13),
        (RECOVERY, between(10, 99, "fallback"), 25.5),
        (RECOVERY, between(10, 21, "fallback"), None),
        (SUCCESS, between(10, 20, "error"), None),
    ],
)
def test_a_trial_is_settled_only_once_nothing_can_save_a_gate(tmp_path, gate, behave, settled_at):
    run = run_of(tmp_path, [OUTAGE], gate)
    watcher = Watcher(run.plan.conditions["stressed"])
    settled = (event["at"] for event in run.history(behave) if watcher.hear(event) or watcher.settled)
    assert next(settled, None) == settled_at


def test_a_quiet_trial_shows_the_ports_that_are_called_and_the_rare_moments(tmp_path):
    def calls(route, times):
        made = [(ZERO + at, ZERO + at + 0.02, 200, 0, None, True) for at in times]
        about = {"caller": "app", "service": "llm", "port": 81, "routes": [route]}
        return {"type": "calls", "t": ZERO + 60, "calls": made} | about

    lines = [{"type": "log", "t": ZERO + at, "service": "app", "line": f"GET /{at}"} for at in range(120)]
    lines = [line | {"t": ZERO + n / 2} for n, line in enumerate(lines)]
    lines.append({"type": "log", "t": ZERO + 17, "service": "app", "line": "compacting 12 files"})
    run = run_of(tmp_path, [], SILENT)
    watcher = Watcher(run.plan.conditions["stressed"])
    for event in run.history(
        extra=[calls("POST /ask", [n / 2 for n in range(120)]), calls("GET /key", [41]), *lines]
    ):
        watcher.hear(event)
    seen = watcher.behaviour()
    assert [(route.service, route.port, route.is_http) for route in seen.routes] == [("llm", 81, True)]
    assert {(moment.at, moment.called) for moment in seen.moments} == {(41.01, "llm"), (17, None)}


@pytest.mark.parametrize(
    ("gate", "until", "is_marginal"),
    [(SUCCESS, 14, True), (SUCCESS, 30, False), ("error_rate == 0%", 10.4, True)],
)
def test_a_share_that_is_missed_by_far_is_no_matter_of_luck(tmp_path, gate, until, is_marginal):
    ruling = judge(run_of(tmp_path, [OUTAGE], gate).play(between(10, until, "error")).scored())
    assert (list(ruling.broken), ruling.is_marginal) == ([gate], is_marginal)


@pytest.mark.parametrize(("taken", "is_broken"), [({"memory": "50%"}, False), ({"cpu": "50%"}, True)])
def test_a_kill_for_lack_of_memory_is_excused_only_where_memory_was_taken(tmp_path, taken, is_broken):
    run = run_of(tmp_path, [OUTAGE | {"fault": "pressure"} | taken], "crashes == 0", profile="1 GB")
    killed = [service("oom_killed", 12), service("exited", 12, exit_code=137, cause="oom")]
    assert bool(judge(run.play(lambda at: "ok", killed).scored()).broken) == is_broken
