"""`testbed score RUN` with other rules."""

import json
import shutil
from pathlib import Path

import pytest

from testbed import api
from testbed.experiments.comparing.saved import find_runs
from tests.support.histories import BLACKOUT, Run, between, kinds, reply
from tests.support.runs import called

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1/run"
STREAM = {"body": "Sorry, Paris", "finish": "stop", "ttft": 0.1, "events": [{"degraded": False}]}
STEPS = {"url": None, "steps": [{"url": "http://app:8000/find"}, {"url": "http://app:8000/ask"}]}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def saved(path, behave=lambda at: "ok", load=None, **keys):
    Run(path, load, **{"duration": "5s"} | keys).play(behave).score()
    return path


def outcomes(folder, **keys):
    result = api.score(folder, settings={f"load.{key}": value for key, value in keys.items()})
    return {name: count for name, count in result.conditions["stressed"].outcomes.items() if count}


def steps(**first):
    return lambda at: {
        "steps": [{"at": 0, "latency": 0.1, "status": 200} | first, {"at": 0.1, "latency": 0.1}]
    }


def test_a_run_of_format_1_takes_a_new_gate_and_a_new_fallback_rule_and_keeps_its_first_result(tmp_path):
    run = shutil.copytree(FORMAT_1, tmp_path / "run")
    before = contents(run)
    rule, gate = "load.fallback={header: Server, matches: BaseHTTP}", "fallback_rate <= 10% after busy"
    done = called("score", run, "--set", rule, "--expect", gate)
    assert done.returncode == 1 and f"Saved in {run / 'rescored-1'}" in done.stdout
    assert before.items() <= contents(run).items()

    result = json.loads((run / "rescored-1/result.json").read_text())
    assert result["conditions"]["stressed"]["outcomes"]["fallback"] == 27
    assert [each["text"] for each in result["gates"]][1:] == ["recovery_time <= 3s", gate]
    assert "changed after the run was played" in (run / "rescored-1/card.html").read_text()
    assert api.score(run / "rescored-1").model_dump(mode="json") == result
    assert [found.path for found in find_runs(tmp_path)[0]] == [run]

    assert called("score", run, "--expect", "fallback_rate <= 10% after busy").returncode == 0
    assert (run / "rescored-2/summary.md").exists()


def test_gates_are_replaced_with_their_warnings(tmp_path):
    run = saved(tmp_path, between(1, 2, "error"), expect=["lost_writes == 0"])
    result = api.score(run, settings={"expect": ["error_rate <= 20%", "wer < 5%"]})
    assert [gate.verdict for gate in result.gates] == ["pass", "inconclusive"]
    assert [note.text.split("`")[1] for note in result.notes if note.kind == "plan"] == ["wer < 5%"]
    assert api.score(run, settings={"expect": []}).verdict == "pass"


def test_answers_are_read_and_scored_anew(tmp_path, monkeypatch):
    run = saved(tmp_path / "run", lambda at: reply(answer="Lyon", text="In Paris", busy=at >= 4))
    monkeypatch.chdir(tmp_path)
    Path("kind.py").write_text("def anything(answer, expected):\n    return 0.6\n")
    assert outcomes(run) == {"wrong": 10}
    assert outcomes(run, answer="$.text", declined={"json": "$.busy"}) == {"ok": 8, "declined": 2}
    assert outcomes(run, answer="$.text", score="exact") == {"wrong": 10}
    assert outcomes(run, score="kind.py:anything", **{"fallback.json": "$.busy"}) == {"ok": 8, "fallback": 2}
    assert outcomes(run, score="kind.py:anything", correct=">= 70%") == {"wrong": 10}


def test_a_stream_is_judged_by_what_was_kept_and_a_note_says_so(tmp_path):
    run = saved(tmp_path, lambda at: STREAM, {"answer": None})
    assert outcomes(run, fallback={"json": "$.degraded", "equals": False}) == {"fallback": 10}
    result = api.score(run, settings={"load.fallback": {"body": "^Sorry"}})
    assert result.conditions["stressed"].outcomes["fallback"] == 10
    assert kinds(result.notes).count("rescored") == 2


def test_a_second_change_is_held_to_what_was_played(tmp_path):
    run = saved(tmp_path / "run", lambda at: STREAM, {"answer": None})
    assert called("score", run, "--set", "load.fallback=[]", "--out", tmp_path / "bare").returncode == 0
    assert outcomes(tmp_path / "bare", fallback={"json": "$.degraded", "equals": False}) == {"fallback": 10}


@pytest.mark.parametrize(
    ("behave", "load", "option", "message"),
    [
        (None, None, "--set load.rate=9/s", "needs a new run"),
        (None, None, "--set timeline.0.for=1s", "needs a new run"),
        (None, None, "--set load.answer", "write it as a.b=value"),
        (None, None, "--set load.answer=$[", "not a JSONPath"),
        (None, None, "--set load.fallback={service: nobody}", "unknown service 'nobody'"),
        (None, None, "--set load.score=gone.py:f", "gone.py does not exist"),
        (None, None, "--set load.score=broken.py:f", "cannot be loaded"),
        (None, None, "--set load.score=judge", "needs a `judge`"),
        (None, None, "--set load.group_by=tongue", "unknown field 'tongue'"),
        (None, None, "--set severe.expect=wer < 5%", "did not play"),
        (None, None, "--expect error_rate < 1% after blackuot", "did you mean 'blackout'"),
        (None, None, "--out run", "never overwritten"),
        (None, None, "--out run/stressed/new", "inside one of the run's conditions"),
        (None, [{"name": "load"}, {"name": "b"}], "--set load.answer=$.a", "(of load, b)"),
        (lambda at: {"fields": {"input": "Hi"}}, None, "--set load.score=exact", "an `expected` field"),
        (lambda at: STREAM, None, "--set load.fallback={json: $.cached}", "finds nothing in what was kept"),
        (lambda at: STREAM, None, "--set load.answer=$.text", "only its text was kept"),
        (steps(), STEPS, "--set load.fallback={json: $.cached}", "finds nothing in what was kept"),
        (steps(marked=True), STEPS, "--set load.fallback=[]", "what the old `fallback` rules said"),
        (steps(body="{}"), STEPS, "--set load.fallback={header: X-Cache}", "X-Cache was not kept"),
    ],
)
def test_what_cannot_be_judged_is_refused_and_leaves_nothing(tmp_path, behave, load, option, message):
    timeline = [BLACKOUT | {"at": "1s", "for": "1s"}]
    run = saved(tmp_path / "run", behave or (lambda at: "ok"), load, timeline=timeline)
    (tmp_path / "broken.py").write_text("def f(:")
    before = sorted(run.rglob("*"))
    done = called("score", "run", *option.split(" ", 1), cwd=tmp_path)
    assert done.returncode == 2 and message in done.stdout
    assert sorted(run.rglob("*")) == before
