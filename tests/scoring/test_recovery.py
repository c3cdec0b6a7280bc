"""Recovery is a return to how the system behaved before the fault, and staying there."""

from random import Random

import numpy as np
import pytest

from testbed.scoring.recovery.settling import Usual, settling
from tests.support.histories import BLACKOUT, Run, between, kinds

CLEAR = 35  # When BLACKOUT ends.


def stressed(run):
    return run.score().conditions["stressed"]


def judged(path, after, usually=lambda at: "ok", rate=4):
    """`after` takes the time since the fault ended, and gives None for the usual."""
    run = Run(path, {"rate": f"{rate}/s"}, timeline=[BLACKOUT], expect=["recovery_time <= 3s"])
    return run.play(
        lambda at: (at >= 20 and ("error" if at < CLEAR else after(at - CLEAR))) or usually(at)
    ).score()


def sometimes(share, kind, seed, otherwise=None):
    luck = Random(seed)
    return lambda _: kind if luck.random() < share else otherwise


@pytest.mark.parametrize("seed", range(5))
def test_a_share_that_fails_for_good_is_no_recovery_however_many_answers_come_in_a_row(tmp_path, seed):
    result = judged(tmp_path, sometimes(0.25, "error", seed))
    assert (result.verdict, result.gates[0].value) == ("fail", None)
    assert "no_recovery" in kinds(result.findings)


def test_answers_that_were_right_and_are_now_apologies_are_no_recovery(tmp_path):
    gate = judged(tmp_path, lambda _: "wrong").gates[0]
    assert (gate.verdict, gate.value, gate.at_least) == ("fail", None, 25)


def test_requests_that_are_held_until_a_model_loads_recover_when_it_answers(tmp_path):
    gate = judged(tmp_path, lambda since: since < 4.5 and {"latency": 4.5 - since}).gates[0]
    assert (gate.verdict, gate.value) == ("fail", 4.5)


def test_a_relapse_puts_recovery_off(tmp_path):
    gate = judged(tmp_path, lambda since: 10 <= since < 14 and "error").gates[0]
    assert (gate.verdict, gate.value) == ("fail", 14.2)


@pytest.mark.parametrize(("apart", "perhaps"), [(0.5, 18), (0.1, 0)])
def test_two_failures_in_a_row_may_be_a_relapse_under_a_light_load(apart, perhaps):
    """Too few came before for Fisher's test to suspect them."""
    order = np.arange(25)
    found = settling(np.isin(order, (16, 17)), order * apart, Usual(0, 13), tests=3)
    assert (found.surely, found.perhaps) == (0, perhaps)


@pytest.mark.parametrize("kind", ["wrong", "empty", "error"])
def test_one_stray_failure_does_not(tmp_path, kind):
    gate = judged(tmp_path, lambda since: since == 10 and kind).gates[0]
    assert (gate.verdict, gate.value) == ("pass", 0.2)


@pytest.mark.parametrize("kind", ["wrong", "error", "fallback"])
def test_a_system_that_always_failed_a_share_recovers_to_that_share(tmp_path, kind):
    assert judged(tmp_path, lambda _: None, lambda at: "ok" if at * 4 % 3 else kind).verdict == "pass"


def test_standing_wrong_answers_hide_no_new_errors(tmp_path):
    result = judged(tmp_path, sometimes(0.2, "error", 1), sometimes(0.4, "wrong", 2, "ok"))
    assert result.verdict == "fail"


def test_a_system_that_never_worked_has_nothing_to_return_to(tmp_path):
    gate = judged(tmp_path, lambda _: None, lambda _: "fallback").gates[0]
    assert (gate.verdict, gate.at_least) == ("inconclusive", None)
    assert "no right answer, before the fault or after it" in gate.reason


@pytest.mark.parametrize(("usually", "verdict"), [("ok", "fail"), ("wrong", "pass")])
def test_the_reference_says_what_is_usual_when_a_fault_comes_first(tmp_path, usually, verdict):
    keys = {"timeline": [BLACKOUT | {"at": "0s"}], "expect": ["recovery_time <= 3s"], "reference": True}
    run = Run(tmp_path, **keys).play(lambda at: "ok" if at % 1.5 else usually, condition="reference")
    run.play(lambda at: "error" if at < 15 else "ok" if at % 1.5 else "wrong")
    assert run.score().verdict == verdict


def test_recovery_is_timed_to_the_arrival_of_the_first_normal_answer(tmp_path):
    result = stressed(Run(tmp_path, timeline=[BLACKOUT]).play(between(21, 39, "fallback")))
    for scores in (result, result.faults[0]):
        assert (scores.metrics["recovery_time"], scores.metrics["time_to_fallback"]) == (4.2, 1.2)


def test_a_system_that_never_returns_fails_only_a_bound_shorter_than_the_wait(tmp_path):
    run = Run(tmp_path, timeline=[BLACKOUT], expect=["recovery_time <= 10s", "recovery_time <= 30s"])
    result = run.play(between(20, 60, "fallback")).score()
    assert [(g.verdict, g.value, g.at_least) for g in result.gates] == [
        ("fail", None, 25),
        ("inconclusive", None, 25),
    ]
    assert result.exit_code == 1


def test_overlapping_faults_recover_together(tmp_path):
    frozen = {"at": "30s", "for": "10s", "fault": "pause", "service": "app"}
    result = stressed(Run(tmp_path, timeline=[BLACKOUT, frozen]).play(between(20, 42, "timeout")))
    assert [fault.metrics["recovery_time"] for fault in result.faults] == [2.2, 2.2]


def test_it_must_show_before_the_next_fault(tmp_path):
    second = {"at": "40s", "for": "5s", "fault": "outage"}
    result = stressed(Run(tmp_path, timeline=[BLACKOUT, second]).play(between(20, 38, "timeout")))
    assert [fault.metrics["recovery_time"] for fault in result.faults] == [None, 0.2]
    assert (result.metrics["recovery_time"], result.at_least["recovery_time"]) == (None, 2.5)


@pytest.mark.parametrize(("well_at", "verdicts"), [(37.2, ["pass", "inconclusive"]), (99, ["fail", "fail"])])
def test_a_recovery_that_the_next_fault_hides_is_no_later_than_that_ones(tmp_path, well_at, verdicts):
    second = {"at": "35.2s", "for": "2s", "fault": "outage"}
    run = Run(tmp_path, timeline=[BLACKOUT, second], expect=["recovery_time <= 8s", "recovery_time <= 2s"])
    gates = run.play(between(20, well_at, "error")).score().gates
    assert [gate.verdict for gate in gates] == verdicts
    assert gates[0].at_most == (2.7 if well_at < 60 else None)


@pytest.mark.parametrize("lasts", [{}, {"for": "1m"}])
def test_a_fault_that_outlasts_the_run_has_no_recovery(tmp_path, lasts):
    run = Run(tmp_path, timeline=[BLACKOUT, {"at": "50s", "fault": "outage"} | lasts])
    result = run.play(between(20, 36, "timeout")).score()
    last = result.conditions["stressed"].faults[1]
    assert (last.requests, last.metrics["recovery_time"]) == (20, None)
    assert result.conditions["stressed"].metrics["recovery_time"] == 1.2
    assert "leaves out outage" in result.notes[0].text
    assert result.verdict == "pass"
