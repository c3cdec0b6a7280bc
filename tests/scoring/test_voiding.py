"""A doubt voids the gates that rest on what it doubts, and no others."""

import pytest

from tests.support.histories import BLACKOUT, ZERO, Run, between, service, usage

VERIFIED = {"json": {"id": "{{ id }}"}, "verify": {"url": "http://app:8000/all", "ids": "$[*]"}}
GATES = {
    "success": "success_rate >= 99%",
    "latency": "latency_max <= 1s",
    "memory": "peak_memory <= 1GB",
    "lost": "lost_writes == 0",
}


def doubt(kind):
    return {"type": "doubt", "t": 1, "kind": kind, "detail": "something is off"}


def writes(last_arrival=2):
    """All but one were lost. The wait for them ran from 60 s to 120 s."""
    found = {"arrived": {"r20": (ZERO + last_arrival, 1)}}
    return {"type": "writes", "t": ZERO + 120, "url": "u", "within": 60, "problem": None} | found


def standing(result):
    return {name for name, gate in zip(GATES, result.gates, strict=True) if gate.verdict != "inconclusive"}


@pytest.mark.parametrize(
    ("kind", "last_arrival", "stand"),
    [
        ("host_drifted", 2, {"lost"}),
        ("starved", 2, {"lost"}),
        ("starved", 118, set()),
        ("scorer_failed", 2, {"latency", "memory", "lost"}),
        ("truncated", 2, {"memory"}),
        ("files_not_isolated", 2, set()),
        ("of_a_later_version", 2, set()),
    ],
)
def test_in_its_own_condition(tmp_path, kind, last_arrival, stand):
    run = Run(tmp_path, VERIFIED, expect=list(GATES.values()))
    result = run.play(between(0, 5, "timeout"), [usage(1), writes(last_arrival), doubt(kind)]).score()
    assert standing(result) == stand
    assert result.exit_code == (1 if "lost" in stand else 3)


@pytest.mark.parametrize("kind", ["starved", "files_not_isolated", "of_a_later_version"])
@pytest.mark.parametrize(
    ("gate", "against", "code"),
    [
        ("success_rate >= 99%", "expected", 1),
        ("quality_retention >= 99%", "expected", 3),
        ("success_rate >= 99%", "reference", 3),
        ("timeout_rate <= 1%", "reference", 1),
        ("success_rate >= 50%", "expected", 3),  # The gate passes, but a run with a doubt does not.
    ],
)
def test_in_the_reference(tmp_path, kind, gate, against, code):
    (tmp_path / "rows.jsonl").write_text('{"input": "?", "expected": "Paris"}\n')
    run = Run(tmp_path, {"against": against, "dataset": "rows.jsonl"}, reference=True, expect=[gate])
    result = run.play(extra=[doubt(kind)], condition="reference").play(between(0, 5, "timeout")).score()
    assert result.exit_code == code
    assert result.gates[0].voided_by == ([kind] if code == 3 and "99%" in gate else [])


def test_a_doubt_under_severe_stress_spares_the_stressed_gates(tmp_path):
    run = Run(tmp_path, severe={"profile": "2G"}, expect=[GATES["success"]]).play(between(0, 5, "error"))
    assert run.play(extra=[doubt("odd")], condition="severe").score().exit_code == 1


@pytest.mark.parametrize(("doubted", "code"), [("reference", 1), ("stressed", 3)])
def test_a_failure_to_start_rests_on_its_own_condition(tmp_path, doubted, code):
    run = Run(tmp_path, reference=True)
    for name, status in (("reference", "complete"), ("stressed", "start_failed")):
        run.play(extra=[doubt("starved")] * (name == doubted), condition=name, status=status)
    assert run.score().exit_code == code


def test_an_arm_build_that_dies_rests_on_no_condition(tmp_path):
    run = Run(tmp_path, profile="pi 4").play(extra=[doubt("odd")])
    run.play_arm_check(extra=[service("exited", 1, cause="illegal_instruction")])
    assert run.score().exit_code == 1


def test_a_fault_that_was_late_for_one_gate_spares_the_others(tmp_path):
    lifted = {"type": "fault", "t": 38.9, "id": 0, "event": "end"}
    run = Run(
        tmp_path, {"deadline": "30s"}, timeline=[BLACKOUT], expect=["recovery_time <= 0.5s", GATES["success"]]
    )
    result = run.play(between(20, 36, "error"), [lifted]).score()
    assert ([gate.verdict for gate in result.gates], result.exit_code) == (["inconclusive", "fail"], 1)
