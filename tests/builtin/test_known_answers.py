"""A stand-in that answers from the dataset."""

import json

import pytest

from testbed.builtin.questions import Questions
from testbed.controller.scripts import read_scripts
from testbed.errors import InputError
from testbed.scenario.resolve import load_plan
from tests.support.runs import needs_root, play, write_scenario

ROWS = [{"input": f"What is in box {n}?", "expected": f"item{n:02}"} for n in range(20)]


def scenario(folder, rows=ROWS, **load):
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    asks = {"protocol": "openai-chat", "url": "http://llm:8000", "model": "m", "dataset": "rows.jsonl"}
    return {
        "services": {"llm": {"builtin": "llm", "ttft": "1ms", "accuracy": "70%"}},
        "load": asks | {"rate": "10/s", "arrivals": "even"} | load,
        "duration": "2s",
    }


def answers_of(folder, given):
    plan = load_plan(write_scenario(folder, given))
    return read_scripts(plan, {"stressed": []})["stressed"]["llm"]["answers"]


@pytest.mark.parametrize(
    ("prompt", "answer"),
    [
        ("Context: boxes.\nQuestion: WHAT is in  box 1\nAnswer briefly.", "one"),
        ("What is in box 12?", "twelve"),
        ("What is in box 123?", None),
        ("Why? What is in box 1?", "one"),
        ("请回答锌的剂量是多少谢谢", "二十"),
    ],
)
def test_a_question_is_found_inside_a_prompt(prompt, answer):
    known = {
        "What is in box 1?": "one",
        "What is in box 12?": "twelve",
        "Why?": "so",
        "锌的剂量是多少？": "二十",
    }
    assert Questions(known).answer_in(prompt) == answer


def test_a_wrong_answer_shares_nothing_with_a_right_one(tmp_path):
    rows = [row | {"expected": [f"{n} mg", f"{n} milligrams"]} for n, row in enumerate(ROWS)]
    answers = answers_of(tmp_path, scenario(tmp_path, rows))
    assert sum("mg" in answer for answer in answers.values()) == 14


def test_it_needs_expected_answers(tmp_path):
    with pytest.raises(InputError, match=r"llm.accuracy: needs a load"):
        answers_of(tmp_path, scenario(tmp_path, [{"input": "hi"}]))


@needs_root
def test_the_stated_share_is_right(tmp_path):
    run = play(tmp_path, scenario(tmp_path))
    assert run.stressed["metrics"]["success_rate"] == pytest.approx(0.7), run.output
