import json

import pytest

from testbed.errors import InputError
from testbed.spec.judging import Judging
from testbed.workload.datasets import read_dataset
from testbed.workload.labels import read_label

ROWS = [{"input": "Dose, in ml?", "expected": "5"}, {"input": "¿Dónde?"}]


@pytest.fixture
def read(tmp_path):
    def read(name, text, wanted=()):
        (tmp_path / name).write_bytes(text.encode())
        rows = [row.fields for row in read_dataset(tmp_path / name, wanted)]
        for fields in rows:
            read_label(fields, Judging())
        return rows

    return read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.csv", 'input,expected\n"Dose, in ml?",5\n¿Dónde?,\n'),
        ("q.CSV", "\ufeffClinic, 2026;;\r\n\r\n Input ;EXPECTED;\r\nDose, in ml?;5;\r\n;;\r\n¿Dónde?;;\r\n"),
        ("q.csv", "sep=;\rinput;expected\rDose, in ml?;5\rinput;expected\r¿Dónde?;"),
        ("q.tsv", "input\texpected\nDose, in ml?\t5\n¿Dónde?\t\n"),
        (
            "q.jsonl",
            '\ufeff{"Input": "Dose, in ml?", "expected": 5}\r\n\r\n{"input": "¿Dónde?", "expected": NaN}',
        ),
        ("q.json", json.dumps(ROWS, indent=2)),
    ],
)
def test_every_spelling_gives_the_same_rows(read, name, text):
    assert read(name, text) == ROWS


def test_a_header_is_found_by_the_fields_in_use(read):
    assert read("q.csv", "Title\nQuestion;Lang\nWhy?;en\n", ["question"]) == [
        {"question": "Why?", "lang": "en"}
    ]


def test_squad(read):
    questions = [
        {"id": "1", "question": "Who?", "answers": [{"text": "Ada"}, {"text": "Ada"}, {"text": "Ada L."}]},
        {"id": "2", "question": "Why?", "answers": [], "is_impossible": True},
    ]
    squad = {"data": [{"title": "T", "paragraphs": [{"context": "C", "qas": questions}]}]}
    assert read("q.json", json.dumps(squad)) == [
        {"input": "Who?", "expected": ["Ada", "Ada L."], "id": "1", "title": "T", "context": "C"}
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("q.csv", 'input,expected\n"a\nb",c\nd,e,f\n', "q.csv:4: .*put quotes"),
        ("q.csv", 'input,expected\n"a,b\nc,d\n', "q.csv:2: not valid CSV"),
        ("q.csv", "input,Input\na,b\n", "given twice"),
        ("q.csv", "input,expected\n", "has no rows"),
        ("q.jsonl", '{"input": "a"}\n{"input": "b"\n{"input": "c"}', "q.jsonl:2: not valid JSON"),
        ("q.jsonl", '{"input": "\\ud800"}', "q.jsonl:1: .*surrogate"),
        ("q.json", '[\n{"input": "a"},\n{"expected": {}}]', "q.json:3: `expected` must be text"),
        ("q.json", '[{"input": "a"},', "not valid JSON"),
        ("q.json", "[" * 5000, "nested too deeply"),
        ("q.json", '{"data": [{"paragraphs": [{}]}]}', r"paragraphs\[0\]: SQuAD needs 'qas'"),
        ("q.jsonl", '{"input": "a",}', "remove the comma"),
        ("q.jsonl", "# notes", "before '# notes'"),
        ("q.xls", "", "save it as"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_name_the_place_and_cause(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(name, text)
