"""Labels as other tools save them, and replies that hold more than their answer."""

import csv
import json

import pytest

from testbed.errors import InputError
from testbed.workload.prepare import prepare_workloads
from tests.support.histories import ZERO, Run, kinds, reply, request


def play(folder, cells, replies, column="expected", **load):
    """One request for each cell of a CSV file, answered by the reply at the same place."""
    with (folder / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("input", column), *((f"q{n}", cell) for n, cell in enumerate(cells))])
    load |= {"dataset": "rows.csv", "columns": {"expected": column}, "json": {"q": "{{ input }}"}}
    run = Run(folder, load | {"rate": "1/s", "arrivals": "even"}, duration=f"{len(cells)}s")
    (workload,) = prepare_workloads(run.plan.conditions["stressed"], 0)
    events = [
        request(at=sent.at, id=sent.id, row=sent.row, fields=workload.fields(sent), **replies[sent.row])
        for sent in workload.requests()
    ]
    start = {"type": "timeline", "t": ZERO, "scheduled": {"load": len(events)}}
    return run.save([start, *events, {"type": "end", "t": 99, "status": "complete"}]).score()


@pytest.mark.parametrize(
    ("cell", "right", "wrong"),
    [
        ("['Oslo', 'Christiania']", "It is Oslo.", "Bergen"),
        ("['Oslo' 'Christiania']", "Christiania", "Bergen"),
        ('["Troms\\u00f8", "St John\'s"]', "Tromsø", "Bergen"),
        ("[1, 2]", "1, 2", "1"),
        ("contains: Oslo", "In Oslofjord", "oslo"),
        ("icontains:Oslo", "OSLO!", "Bergen"),
        ("equals: Oslo", "Oslo", "It is Oslo"),
        ("starts-with: Yes", "Yes, it is", "Oh, Yes"),
        ('icontains-any: "a, b", Oslo', "A, B", "b"),
        ("contains-all: salt, sugar", "sugar and salt", "salt"),
        ("not-icontains: sorry", "Oslo", "Sorry!"),
        ("cost: 5 euros", "The cost is five euros", "6 euros"),
    ],
)
def test_a_cell_means_what_the_tool_that_saved_it_meant(tmp_path, cell, right, wrong):
    result = play(tmp_path, [cell] * 3, [reply(answer=text) for text in (right, right, wrong)])
    outcomes = result.conditions["stressed"].outcomes
    assert (outcomes["ok"], outcomes["wrong"]) == (2, 1)


@pytest.mark.parametrize(
    ("cell", "name"),
    [
        ("llm-rubric: is polite", "llm-rubric"),
        ("similar(0.8): Oslo", "similar"),
        ("not-regex: ^a", "not-regex"),
        ("is-json", "is-json"),
        ("grade: is polite", "grade"),
        ("file://check.py", "file"),
        ("contains:", "contains"),
    ],
)
def test_an_assertion_that_cannot_be_honoured_is_refused_by_name(tmp_path, cell, name):
    with pytest.raises(InputError, match=f"rows.csv:3: the assertion `{name}`"):
        play(tmp_path, ["Oslo", cell], [], "__expected")


def test_a_score_of_ones_own_gets_the_cell_as_written(tmp_path):
    (tmp_path / "own.py").write_text("def same(answer, expected): return answer == expected")
    cells = ["regex: a+", "['a', 'b']"]
    result = play(tmp_path, cells, [reply(answer=cell) for cell in cells], score="own.py:same")
    assert result.conditions["stressed"].outcomes["ok"] == 2


@pytest.mark.parametrize(
    ("heard", "success", "wer"),
    [
        (reply(answer=""), 1, 0),
        (reply(answer=" [BLANK_AUDIO] ..."), 1, 0),
        (reply(answer="please like and subscribe now"), 0.5, 5 / 4),
        (reply(problem="no model"), 0.5, 0),
        (reply(500), 0.5, 0),
    ],
)
def test_an_empty_transcript_is_a_label_for_silence(tmp_path, heard, success, wer):
    said = "turn on the pump"
    scored = play(tmp_path, [said, ""], [reply(answer=said), heard], score="wer").conditions["stressed"]
    assert (scored.metrics["success_rate"], scored.metrics["wer"]) == (success, wer)


def test_under_any_other_score_an_empty_cell_is_no_label(tmp_path):
    scored = play(tmp_path, ["Oslo", "", "[]"], [reply(answer="Oslo")] * 3).conditions["stressed"]
    assert (scored.checked, scored.unchecked) == (1, 2)


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ({"answer": "No idea.", "found": ["Oslo is the capital"]}, "wrong"),
        ({"answer": "", "sources": ["Oslo is the capital"]}, "wrong"),
        ({"result": "No idea.", "source_documents": [{"text": "Oslo"}], "query": "Oslo?"}, "wrong"),
        ({"message": {"content": "No idea."}, "retrieved_chunks": ["Oslo"]}, "wrong"),
        ({"generated_text": "No idea.", "hits": [{"body": "Oslo"}], "topPassages": ["Oslo"]}, "wrong"),
        ({"ok": True, "answer": {"text": "No idea.", "evidence": ["Oslo"]}}, "wrong"),
        ({"message": "Found one", "hits": ["Oslo"]}, "ok"),
        ({"ok": True, "data": {"text": "No idea.", "sourceDocuments": ["Oslo"]}}, "wrong"),
        ({"response": "Oslo", "citations": ["Bergen is not Oslo"]}, "ok"),
        ({"message": "OK", "documents": ["Oslo"]}, "ok"),
        ({"city": "Oslo", "id": 7}, "ok"),
    ],
)
def test_sources_beside_an_answer_are_no_part_of_it(tmp_path, body, outcome):
    result = play(tmp_path, ["Oslo"], [reply(**body)], answer=None)
    assert result.conditions["stressed"].outcomes[outcome] == 1
    assert "answer_path" in kinds(result.notes)


def test_a_rule_still_sees_the_sources(tmp_path):
    said = reply(answer="Oslo", sources=["caché"])
    result = play(tmp_path, ["Oslo"], [said], answer=None, fallback={"body": "caché"})
    assert result.conditions["stressed"].outcomes["fallback"] == 1


def test_columns_reach_into_nested_rows(tmp_path):
    row = {"turns": [{"value": "Capital?"}], "answers": {"text": ["Oslo", "Christiania"]}}
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))

    def read(**columns):
        run = Run(tmp_path, {"dataset": "rows.jsonl", "columns": columns, "json": {"q": "{{ input }}"}})
        return prepare_workloads(run.plan.conditions["stressed"], 0)[0].rows[0]

    fields = read(input="$.turns[0].value", expected="answers.text")
    assert (fields["input"], fields["expected"]) == ("Capital?", ["Oslo", "Christiania"])
    with pytest.raises(InputError, match=r"rows.jsonl:1: columns: this row has nothing at \$.turns\[1\]"):
        read(input="turns[1]")
