"""Workbooks and Parquet, and the rows of a table that are not its data."""

import datetime
import json
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from testbed.errors import InputError
from testbed.workload.datasets import parquet, read_dataset


def read(path, **keys):
    notes = []
    return [row.fields for row in read_dataset(path, say=notes.append, **keys)], notes


def book(path, **sheets):
    made = openpyxl.Workbook()
    made.remove(made.active)
    for title, rows in sheets.items():
        sheet = made.create_sheet(title)
        for row in rows:
            sheet.append(row)
    made.save(path)
    return made


@pytest.mark.parametrize(
    ("text", "inputs", "noted"),
    [
        ("input,expected,marks\nq1,a,2\nq2,b,3\nTotal,,5\n", ["q1", "q2"], "totals: 'Total, 5'"),
        ('input,expected\nq1,a\nSubtotal:,"1,0"\nq2,b\nAverage,2.5\nGRAND TOTAL\n', ["q1", "q2"], "2 more"),
        ("input,expected\nq1,a\nTotal questions: 1,\n", ["q1"], "totals"),
        ("input,expected,dose\n(text),,mg\nq1,a,2\n", ["q1"], "units: '(text), mg'"),
        ("input,expected,marks\n,,-\nq1,a,2\n", ["q1"], "units"),
        ("input,expected\ntotal,jumla\nmean,4\nTotal dose for a child?,5\n", None, None),
        ("input,expected\nmg,milligram\n(text),mg\n", None, None),
    ],
)
def test_totals_and_units_are_not_questions(tmp_path, text, inputs, noted):
    (tmp_path / "q.csv").write_text(text)
    rows, notes = read(tmp_path / "q.csv")
    assert [row["input"] for row in rows] == (
        inputs or [line.split(",")[0] for line in text.splitlines()[1:]]
    )
    assert [noted in note for note in notes] == [True] * bool(noted)


def test_a_workbook_is_read_as_its_user_sees_it(tmp_path):
    shown = {
        "50%": (0.5, "0%"),
        "007": (7, "000"),
        "2.50 mg": (2.5, '0.00" mg"'),
        "0.3": (0.1 + 0.2, "General"),
    }
    shown |= {"2026-03-01": (datetime.date(2026, 3, 1), "dd/mm/yyyy"), "TRUE": (True, "General")}
    questions = [["Clinic questions"], [], [None, " Input", "Expected"]]
    questions += [[None, text, value] for text, (value, _) in shown.items()]
    questions += [[None, "one", "both"], [None, "two"], [None, "Total", 8]]
    made = book(tmp_path / "q.xlsx", About=[["Read me"]], Questions=questions, Old=[["input", "expected"]])
    for row, (_, form) in enumerate(shown.values(), 4):
        made["Questions"].cell(row, 3).number_format = form
    made["Questions"].merge_cells("C10:C11")
    made["Questions"].cell(1_000_000, 5000).number_format = "0"
    made.save(tmp_path / "q.xlsx")
    rows, notes = read(tmp_path / "q.xlsx")
    assert {row["input"]: row["expected"] for row in rows} == {t: t for t in shown} | {
        "one": "both",
        "two": "both",
    }
    assert ["not 'Old'" in notes[0], "q.xlsx[Questions]:12" in notes[1]] == [True, True]


@pytest.mark.parametrize(
    ("cell", "message"), [("#N/A", "B2 holds the error #N/A"), ("=1+1", "B2 has no saved")]
)
def test_a_cell_with_no_value_is_named(tmp_path, cell, message):
    book(tmp_path / "q.xlsx", Sheet=[["input", "expected"], ["q", cell]])
    with pytest.raises(InputError, match=message):
        read(tmp_path / "q.xlsx")


@pytest.mark.parametrize("name", ["q.xlsx", "q.parquet"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    (tmp_path / name).write_text("input\nhello\n")
    with pytest.raises(InputError, match=r"not an Excel workbook|cannot be read as Parquet"):
        read(tmp_path / name)


def test_parquet_as_hugging_face_writes_it(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    features = {"label": {"names": ["healthy", "blight"], "_type": "ClassLabel"}}
    table = pyarrow.table(
        {
            "image": [{"bytes": b"\x89PNG leaf", "path": "../train/leaf"}],
            "label": [1],
            "seen": [datetime.date(2026, 3, 1)],
            "answers": [{"text": ["a", "b"]}],
        },
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    pyarrow.parquet.write_table(table, tmp_path / "q.parquet")
    (row,), notes = read(tmp_path / "q.parquet", sends_files=True)
    assert (Path(row["input"]).name, Path(row["input"]).read_bytes()) == ("leaf.png", b"\x89PNG leaf")
    assert (row["expected"], row["seen"], notes) == ("blight", "2026-03-01", [])
    assert read(tmp_path / "q.parquet", columns={"expected": "answers.text"})[0][0]["expected"] == ["a", "b"]


def test_a_large_parquet_file_is_sampled_evenly_and_a_larger_one_refused(tmp_path, monkeypatch):
    path = tmp_path / "q.parquet"
    pyarrow.parquet.write_table(pyarrow.table({"input": range(10_000)}), path, row_group_size=3000)
    monkeypatch.setattr(parquet, "SAMPLE_ROWS", 10)
    rows, notes = read(path)
    assert [row["input"] // 1000 for row in rows] == list(range(10))
    assert (read(path)[0], notes[0][-17:]) == (rows, "10 of its 10,000.")
    monkeypatch.setattr(parquet, "MOST_ROWS", 9999)
    with pytest.raises(InputError, match="limit of 9,999 rows"):
        read(path)
