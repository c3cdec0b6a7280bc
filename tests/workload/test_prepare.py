import json
import subprocess
import sys

import pytest
from pydantic import ValidationError

from testbed.errors import InputError
from testbed.workload.prepare import first_requests, input_files
from testbed.workload.workload import Workload


@pytest.fixture
def seeded(tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps([{"input": f"q{n}"} for n in range(10)]))
    return {"dataset": "rows.json", "arrivals": "poisson", "rate": "10/s"}


def test_preparing_imports_no_locust():
    code = "import sys, testbed.workload.prepare; print({'locust', 'gevent'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60) == "set()\n"


def test_requests_depend_on_the_seed_alone(workload, seeded):
    whole = list(workload(duration=100, **seeded).requests())
    assert 900 < len(whole) < 1100
    warmed = workload(duration=10, warmup=5, **seeded)
    arrivals = list(warmed.requests())
    assert [a for a in arrivals if a.at >= 0] == whole[: warmed.scheduled]
    assert -5 <= arrivals[0].at < 0
    assert arrivals == sorted(arrivals, key=lambda a: a.at)
    assert len({a.id for a in arrivals}) == len(arrivals)
    assert list(workload(seed=1, duration=100, **seeded).requests())[:10] != whole[:10]
    assert sorted(a.row for a in whole[:10]) == sorted(a.row for a in whole[10:20]) == list(range(10))
    assert Workload.model_validate_json(warmed.model_dump_json()) == warmed


def test_even_arrivals_are_exact(workload):
    assert workload(rate="20/s", duration=20).scheduled == 400
    assert [a.at for a in workload(rate="1/min", duration=120, warmup=60).requests()] == [-60, 0, 60]


def test_first_requests_keep_ids_and_rows(workload, condition, seeded, tmp_path):
    whole = workload(duration=10, warmup=2, deadline="4s", retry={"timeout": "1s"}, **seeded)
    first = first_requests(whole, 3, 2, 40)
    scored = [a for a in whole.requests() if a.at >= 0]
    assert list(first.requests()) == [a._replace(at=2 * n) for n, a in enumerate(scored[:3])]
    assert (first.load.deadline, first.load.retry.timeout) == (40, 10)
    assert input_files(condition(**seeded)) == [str(tmp_path / "rows.json")]


def test_every_row_must_fill_the_template(workload, tmp_path):
    (tmp_path / "q.jsonl").write_text('{"input": "a"}\n\n{"inptu": "b"}\n')
    with pytest.raises(InputError, match=r"q.jsonl:3: cannot fill \{\{ input \}\}.*'inptu'"):
        workload(dataset="q.jsonl", json={"q": "{{ input }}"})
    with pytest.raises(InputError, match="has no dataset"):
        workload(body="{{ input }}")
    with pytest.raises(InputError, match="`expected`"):
        workload(dataset="q.jsonl", score="f1")


def test_an_answer_needs_its_question(workload, tmp_path):
    (tmp_path / "q.csv").write_text("input,expected\na,b\n,c\n")
    with pytest.raises(InputError, match=r"q.csv:3: .*`input` is empty"):
        workload(dataset="q.csv", body="{{ input }}")


def test_rows_with_answers_must_reach_the_request(workload, tmp_path):
    (tmp_path / "q.csv").write_text("input,expected\na,b\nc,d\n")
    with pytest.raises(InputError, match="uses no field of its dataset"):
        workload(dataset="q.csv", json={"q": "{input}"})
    assert workload(dataset="q.csv", protocol="openai-chat").scheduled == 1
    (tmp_path / "q.csv").write_text("expected\npong\n")
    assert workload(dataset="q.csv").scheduled == 1


def test_too_many_requests_are_refused(workload):
    with pytest.raises(InputError, match="limit of 1,000,000"):
        workload(rate="1000/s", duration=3600)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"url": "app:8000/ask"}, "not an http or https URL"),
        ({"url": "http://{{ host }}/"}, "not in the host"),
        ({"url": "http://app:99999/"}, "from 1 to 65535"),
        ({"url": "http://me:secret@app/"}, "Authorization"),
        ({"method": "PSOT"}, "did you mean 'POST'"),
        ({"json": {}, "body": "x"}, "one body"),
        ({"headers": {"X Key": "1"}}, "not a header name"),
        ({"headers": {"X": "1\nY: 2"}}, "line break"),
        ({"headers": {"Content-Length": 1}}, "computed"),
        ({"score": "f1", "correct": "half"}, "not a comparison"),
        ({"rate": "30000/s"}, "limit of 20000/s"),
    ],
)
def test_bad_loads_are_refused(condition, keys, message):
    with pytest.raises(ValidationError, match=message):
        condition(**keys)
