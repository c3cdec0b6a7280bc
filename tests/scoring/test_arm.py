import pytest

from testbed.history.manifest import ArmCheck
from tests.support.histories import Run, between, kinds, service


def test_answers_are_compared_with_the_reference_first(tmp_path):
    run = Run(tmp_path, profile="pi 4", reference=True).play(condition="reference").play(lambda at: "wrong")
    result = run.play_arm_check(between(0, 1, "wrong")).score()
    check = result.arm_check
    assert (check.status, check.compared, check.matching, result.verdict) == ("ran", 5, 3, "pass")


def test_without_a_reference_only_normal_answers_are_compared(tmp_path):
    check = Run(tmp_path, profile="pi 4").play(between(0, 1, "fallback")).play_arm_check().score().arm_check
    assert (check.compared, check.matching) == (3, 3)


@pytest.mark.parametrize(
    ("events", "found", "verdict"),
    [
        ([service("exited", -1, cause="illegal_instruction")], ["illegal_instruction", "arm_failed"], "fail"),
        ([service("exited", -1, cause="itself", exit_code=1)], ["exited", "arm_failed"], "fail"),
        ([service("exited", -1, cause="emulator_crash")], ["emulator_crash"], "pass"),
        ([service("oom_killed", -1)], ["oom_kill", "arm_unproven"], "pass"),
        ([], ["arm_unproven"], "pass"),
    ],
)
def test_only_a_proved_failure_to_start_fails_the_run(tmp_path, events, found, verdict):
    result = Run(tmp_path, profile="pi 4").play().play_arm_check(extra=events, status="start_failed").score()
    assert (kinds(result.findings), result.verdict) == (found, verdict)


@pytest.mark.parametrize(
    ("check", "status"),
    [(ArmCheck(missing={"app": "amd64 only"}), "missing"), (ArmCheck(skipped="no qemu"), "skipped")],
)
def test_a_check_that_was_not_played_is_only_a_finding(tmp_path, check, status):
    run = Run(tmp_path, profile="pi 4").play()
    run.arm_check = check
    result = run.score()
    assert (result.arm_check.status, kinds(result.findings)) == (status, [f"arm_{status}"])
    assert result.verdict == "pass"


@pytest.mark.parametrize(("kind", "status"), [("not_arm", "missing"), ("not_emulated", "unproven")])
def test_answers_from_a_program_that_ran_on_the_hosts_processor_prove_nothing(tmp_path, kind, status):
    caught = {"type": "doubt", "t": 1, "kind": kind, "detail": "app ran /serve", "service": "app"}
    result = Run(tmp_path, profile="pi 4").play().play_arm_check(extra=[caught]).score()
    assert (result.arm_check.status, kinds(result.findings)) == (status, [f"arm_{status}"])
    assert "app ran /serve" in result.findings[0].text
