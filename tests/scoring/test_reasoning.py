"""What a model thought is not what it answered, streamed or not."""

import json

import pytest

from testbed.grading.replies import Reply
from testbed.spec.rules import Rule


def reply(body):
    return Reply({"status": 200, "body": body})


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        ("<think>Lima? No.</think>\n\nQuito", "Quito"),
        ("Lima? No.\n</think>\nQuito", "Quito"),
        ("<thinking>a</thinking>It is <thinking>Lima?</thinking>Quito", "It is Quito"),
        ("[THINK]Lima?[/THINK]Quito", "Quito"),
        (
            "<|channel|>analysis<|message|>Lima?<|end|><|start|>assistant<|channel|>final<|message|>Quito",
            "Quito",
        ),
        (" <think>It may be Lima, or", ""),
        ("Models write <think> first", "Models write <think> first"),
        ("<b>Quito</b>", "<b>Quito</b>"),
    ],
)
def test_tags(said, answer):
    wrapped = json.dumps({"text": said})
    escaped = wrapped.replace("<", "\\u003c").replace(">", "\\u003e")
    assert reply(said).answer(None) == answer
    assert [reply(body).answer(path) for body in (wrapped, escaped) for path in (None, "$.text")] == [
        answer
    ] * 4


def test_json_after_reasoning_is_read():
    assert reply('<think>{"city": "Lima"}</think> {"city": "Quito"}').answer("$.city") == "Quito"


def test_a_field_of_reasoning_is_left_out_unless_it_is_asked_for():
    whole = reply(json.dumps({"message": {"reasoning_content": "Lima?", "content": "Quito"}}))
    assert (whole.answer(None), whole.answer("$.message.reasoning_content")) == ("Quito", "Lima?")


def test_a_rule_does_not_see_reasoning():
    whole = reply('{"cached":true,"text":"<think>I could say sorry</think>Quito"}')
    assert [whole.carries([Rule(body=pattern)]) for pattern in ("sorry", '"cached":true')] == [False, True]
