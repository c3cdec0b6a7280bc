import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.scoring.gates import compare
from testbed.spec.gates import OPERATORS, Gate
from tests.support.histories import BLACKOUT, Run, between, kinds, service, traffic, usage

numbers = st.integers(0, 12)
gates = st.builds(
    Gate, text=st.just(""), metric=st.just("latency_max"), op=st.sampled_from(list(OPERATORS)), value=numbers
)


@given(gates, numbers)
def test_a_measured_value_is_compared_and_a_missing_one_never_passes(gate, value):
    assert compare(gate, value, None) == ("pass" if OPERATORS[gate.op](value, gate.value) else "fail")
    assert compare(gate, None, None) == "inconclusive"
    assert compare(gate, None, value) != "pass"


@given(gates, numbers, st.integers(1, 20), st.booleans())
def test_a_lower_bound_never_contradicts_the_true_value(gate, bound, excess, has_value):
    verdict = compare(gate, bound if has_value else None, bound)
    assert verdict in ("inconclusive", compare(gate, bound + excess, None))


@pytest.mark.parametrize(
    ("gate", "verdict"),
    [
        ("latency_p95 <= 5s", "fail"),
        ("latency_p95 <= 6s", "inconclusive"),
        ("latency_p50 <= 1s", "pass"),
        ("success_rate >= 75%", "pass"),
        ("success_rate >= 1% during blackout", "fail"),
        ("time_to_fallback <= 3s", "fail"),
        ("time_to_fallback <= 20s", "inconclusive"),
    ],
)
def test_gates_over_a_blackout_of_timeouts(tmp_path, gate, verdict):
    run = Run(tmp_path, timeline=[BLACKOUT], expect=[gate]).play(between(20, 35, "timeout"))
    assert run.score().verdict == verdict


@pytest.mark.parametrize(
    ("gate", "reason"),
    [
        ("fallback_rate <= 5%", "no `fallback` rule"),
        ("time_to_fallback <= 5s", "no `fallback` rule"),
        ("quality_retention >= 5%", "no reference"),
        ("recovery_time <= 5s", "no fault"),
    ],
)
def test_a_gate_that_cannot_be_measured_says_why(tmp_path, gate, reason):
    result = Run(tmp_path, load={"fallback": None}, expect=[gate]).play().score()
    assert (result.exit_code, result.gates[0].value) == (3, None)
    assert reason in result.gates[0].reason


def fault(event, t):
    return {"type": "fault", "t": t, "id": 0, "event": event}


@pytest.mark.parametrize(
    ("kind", "changes", "extra"),
    [
        ("swap", {}, [{"type": "doubt", "t": 1, "kind": "swap", "detail": "swap is on"}]),
        ("fault_failed", {}, [fault("failed", 23)]),
        ("fault_late", {}, [fault("start", 26)]),
        ("requests_missing", {}, [{"type": "timeline", "t": 3, "scheduled": {"load": 121}}]),
        ("requests_surplus", {}, [{"type": "timeline", "t": 3, "scheduled": {"load": 119}}]),
        ("generator_fault", {"end": "error", "error": "no sockets", "generator_fault": True}, []),
        ("generator_late", {"lag": 0.4}, []),
        ("truncated", {"body": '{"ans', "truncated": True}, []),
        ("link_late", {}, [traffic(5, late_max=2)]),
        ("link_late", {}, [traffic(t, packets=10 * t, late_total=2 * t) for t in range(1, 9)]),
        ("link_overrun", {}, [traffic(5, packets=100, overrun=50)]),
        ("starved", {}, [usage(0), usage(60, starved=20)]),
        ("starved", {}, [usage(0) | {"site": "cloud"}, usage(60, starved=40) | {"site": "cloud"}]),
        ("emulator_crash", {}, [service("exited", 5, cause="emulator_crash")]),
        ("history_damaged", {}, [{"type": "usage"}]),
    ],
)
def test_a_broken_emulation_voids_a_failed_gate(tmp_path, kind, changes, extra):
    run = Run(tmp_path, profile="pi 4", timeline=[BLACKOUT], expect=["success_rate < 1%"])
    result = run.play(between(0, 5, changes), extra).score()
    assert (kinds(result.doubts), result.gates[0].verdict, result.exit_code) == ([kind], "inconclusive", 3)
    assert result.gates[0].voided_by == [kind]


def test_one_stall_of_200_ms_spoils_nothing(tmp_path):
    stall = [traffic(5, packets=20, late_max=0.2, late_total=4), usage(5, starved=0.2), fault("start", 23.2)]
    run = Run(tmp_path, profile="pi 4", timeline=[BLACKOUT], load={"rate": "50/s"})
    assert run.play(between(5, 5.2, {"lag": 0.2}), stall).score().verdict == "pass"


def test_a_fault_that_met_no_traffic_is_only_a_finding(tmp_path):
    idle = fault("end", 38) | {"touched": {"packets": 0}}
    result = Run(tmp_path, timeline=[BLACKOUT]).play(extra=[idle]).score()
    assert (kinds(result.findings), result.verdict) == (["fault_idle"], "pass")


def test_emulated_timing_is_not_vouched_for(tmp_path):
    expect = ["latency_p50 <= 1s", "success_rate >= 50%", "success_rate >= 99%"]
    result = (
        Run(tmp_path, profile="pi 4", expect=expect).play(between(0, 5, "timeout"), emulated=True).score()
    )
    assert [gate.verdict for gate in result.gates] == ["inconclusive", "pass", "inconclusive"]


@pytest.mark.parametrize(("status", "code"), [("start_failed", 1), ("broken", 4), ("interrupted", 130)])
def test_how_a_condition_ends_sets_the_exit_code(tmp_path, status, code):
    result = Run(tmp_path, expect=["success_rate >= 1%"]).play(status=status, detail="why").score()
    assert (result.exit_code, result.gates[0].verdict) == (code, "inconclusive")
    assert (result.findings + result.doubts)[0].text.endswith(": why")


def test_a_system_that_cannot_start_in_the_reference_is_told_so(tmp_path):
    result = Run(tmp_path, reference=True).play(condition="reference", status="start_failed").score()
    assert result.exit_code == 1
    assert "even with no limits" in result.findings[0].text


def test_conditions_that_were_cut_off_or_never_ran_are_inconclusive(tmp_path):
    run = Run(tmp_path, reference=True, timeline=[BLACKOUT], expect=["recovery_time <= 1s"])
    result = run.save(run.history(condition="reference")[:13], "reference").score("running")
    assert (kinds(result.doubts), result.exit_code) == (["cut_off", "not_run"], 3)
    assert [condition.requests for condition in result.conditions.values()] == [10, 0]


def test_a_slow_start_under_qemu_is_not_held_against_the_system(tmp_path):
    result = Run(tmp_path, profile="pi 4").play(status="start_failed", emulated=True).score()
    assert (kinds(result.doubts), result.exit_code) == (["emulated_start"], 3)


@pytest.mark.parametrize(("body", "verdict"), [('{"answer": "junk"}', "inconclusive"), ("{}", "fail")])
def test_a_gate_on_silent_failures_does_not_pass_unchecked(tmp_path, body, verdict):
    run = Run(tmp_path, expect=["silent_failure_rate <= 1%"])
    result = run.play(lambda at: {"fields": {}, "body": body if at < 9 else '{"answer": "x"}'}).score()
    assert (result.verdict, kinds(result.notes)[0]) == (verdict, "unchecked")


@pytest.mark.parametrize(
    ("gate", "until", "changes", "doubts"),
    [
        ("ttft_p95 <= 500ms", 60, {"lag": 0.4, "ttft": 0.6, "latency": 1}, ["generator_late"]),
        ("latency_p99 <= 1s", 1, {"lag": 3, "latency": 3.2}, ["generator_late"]),
        ("latency_p99 <= 1s", 1, {"lag": 0.2, "latency": 0.4}, []),
        ("latency_p95 <= 2s", 60, {"lag": 0.06}, []),
    ],
)
def test_a_tight_gate_leaves_the_generator_less_slack(tmp_path, gate, until, changes, doubts):
    run = Run(tmp_path, {"deadline": "30s"}, expect=[gate])
    assert kinds(run.play(between(0, until, changes)).score().doubts) == doubts


@pytest.mark.parametrize(
    ("gate", "late", "failing", "verdict"),
    [
        ("success_rate >= 20% during blackout", fault("start", 26), (23, 35), "inconclusive"),
        ("recovery_time <= 0.5s", fault("end", 38.9), (20, 36), "inconclusive"),
        ("recovery_time <= 0.5s", fault("end", 38.9), (20, 40), "fail"),
        ("recovery_time <= 0.5s", fault("end", 38.06), (20, 35), "pass"),
    ],
)
def test_a_late_fault_decides_no_gate(tmp_path, gate, late, failing, verdict):
    run = Run(tmp_path, {"deadline": "30s"}, timeline=[BLACKOUT], expect=[gate])
    assert run.play(between(*failing, "error"), [late]).score().verdict == verdict
