"""A mistake in a first scenario is named, and not put down to the system."""

import json

import pytest

from testbed.errors import InputError
from testbed.report.card.fitting import fitted
from testbed.report.words import because
from testbed.scenario.resolve import load_plan
from testbed.spec.suggest import unknown
from tests.support.histories import BLACKOUT, Run, kinds


def answering(path, behave):
    run = Run(path, {"answer": "$.answer"}, expect=["success_rate >= 90%"])
    return run.play(lambda at: {"body": json.dumps(behave(at))}).score()


def test_right_answers_at_another_path_are_no_failure(tmp_path):
    result = answering(tmp_path, lambda at: {"reply": "It is PARIS", "degraded": False})
    assert (result.verdict, result.gates[0].voided_by) == ("inconclusive", ["answer_unseen"])
    assert "$.answer" in result.doubts[0].text and "reply, degraded" in result.doubts[0].text


def test_a_system_that_never_has_an_answer_fails_with_a_note(tmp_path):
    result = answering(tmp_path, lambda at: {"error": "no model"})
    assert result.verdict == "fail" and "answer_unseen" in kinds(result.notes)


def test_a_path_that_some_replies_have_is_right(tmp_path):
    result = answering(tmp_path, lambda at: {"answer" if at > 50 else "reply": "Paris"})
    assert result.verdict == "fail" and "answer_unseen" not in kinds([*result.notes, *result.doubts])


@pytest.mark.parametrize("packets", [0, 9])
def test_a_pass_says_if_its_faults_tested_nothing(tmp_path, packets):
    result = Run(tmp_path, timeline=[BLACKOUT], expect=["success_rate >= 90%"]).play(lambda at: "ok").score()
    result.conditions["stressed"].faults[0].met_traffic = bool(packets)
    assert because(result) == "1 of 1 gate passed" + ", but no fault met any traffic" * (not packets)


def test_a_compose_file_is_not_read_as_a_scenario(tmp_path):
    (tmp_path / "compose.yaml").write_text("services: {app: {image: app}}\nvolumes: {data: {}}\n")
    with pytest.raises(InputError, match="`testbed init "):
        load_plan(tmp_path / "compose.yaml")


def test_a_part_of_a_name_suggests_the_first_that_has_it():
    assert unknown("metric", "p95", ["latency_p95", "ttft_p95"]).endswith("'latency_p95'?")


def test_a_long_finding_on_the_card_ends_at_a_clause():
    fact = "during blackout, the system could be reached but left 17 of its requests unanswered"
    assert fitted([f"{fact}: {'it has no timeout ' * 9}"], 130, 1) == [f"D{fact[1:]}."]


def test_a_fault_finds_the_one_port_that_a_service_exposes(tmp_path):
    services = {"app": {"image": "app"}, "llm": {"image": "llm", "expose": [9000]}}
    fault = BLACKOUT | {"fault": "http", "service": "llm", "status": 503}
    plan = Run(tmp_path, services=services, timeline=[fault]).plan
    assert plan.conditions["stressed"].faults[0].spec.port == 9000
