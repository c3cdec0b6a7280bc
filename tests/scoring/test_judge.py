"""`score: judge`, against an endpoint on loopback."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from testbed.controller import judge_client
from testbed.controller.judging import check_judges, save_verdicts
from testbed.errors import InputError
from testbed.grading.tasks.judge import verdict_in
from testbed.history.verdicts import Case
from testbed.spec.judging import JudgeEndpoint
from tests.support.histories import Run, kinds, reply
from tests.support.runs import called, local, needs_root, play

KEY = "sk-not-a-real-key-4821"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append((self.path, self.headers["Authorization"], body))
        status, text = self.server.behave(body)
        data = json.dumps({"choices": [{"message": {"content": text}}]}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def knows_nicknames(body):
    answer = json.loads(body["messages"][-1]["content"])["answer"]
    return 200, "CORRECT" if answer in ("The City of Light", "Seven.") else "INCORRECT"


@pytest.fixture
def judge(monkeypatch):
    monkeypatch.setattr(judge_client, "PAUSES", (0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.behave = [], knows_nicknames
        url = f"http://127.0.0.1:{server.server_port}/v1"
        server.keys = {"url": url, "model": "wise", "headers": {"Authorization": f"Bearer {KEY}"}}
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def judged(folder, judge, is_interrupted=lambda: False):
    run = Run(folder, {"score": "judge", "judge": judge.keys}, duration="4s", expect=["success_rate >= 70%"])
    run.play(lambda at: reply(answer="The City of Light" if at < 3 else "Lyon")).score()
    save_verdicts(run.folder, list(run.plan.conditions.values()), lambda text: None, is_interrupted)
    return run


def test_each_different_answer_is_judged_once_and_scoring_asks_nothing(tmp_path, judge):
    run = judged(tmp_path, judge)
    result = run.score()
    outcomes = result.conditions["stressed"].outcomes
    assert (result.verdict, outcomes["ok"], outcomes["wrong"]) == ("pass", 6, 2)
    assert [asked[:2] for asked in judge.asked] == [("/v1/chat/completions", f"Bearer {KEY}")] * 2


@pytest.mark.parametrize(
    ("behave", "why"),
    [(lambda body: (503, KEY), "status 503"), (lambda body: (200, "Hard to say"), "neither CORRECT nor")],
)
def test_a_judge_that_fails_is_a_doubt_and_fails_no_gate(tmp_path, judge, behave, why):
    judge.behave = behave
    result = judged(tmp_path, judge).score()
    assert (result.verdict, kinds(result.doubts)) == ("inconclusive", ["scorer_failed"])
    assert why in result.doubts[0].text
    assert KEY not in (tmp_path / "verdicts.jsonl").read_text()


@needs_root
def test_a_run_saves_its_verdicts_and_not_its_key(tmp_path, judge):
    judge.behave = lambda body: (200, "CORRECT")
    (tmp_path / "rows.jsonl").write_text('{"input": "Capital?", "expected": "Paris"}')
    load = {"url": "http://app:8000/", "json": {"q": "{{ input }}"}, "dataset": "rows.jsonl", "rate": "5/s"}
    load |= {"score": "judge", "judge": judge.keys | {"headers": {"Authorization": "Bearer ${JUDGE_KEY}"}}}
    scenario = {
        "services": {"app": local("answers.py")},
        "load": load | {"arrivals": "even"},
        "duration": "1s",
    }
    run = play(tmp_path, scenario, env=os.environ | {"JUDGE_KEY": KEY})
    assert run.stressed["outcomes"]["ok"] == 5, run.output
    assert {key for _, key, _ in judge.asked} == {f"Bearer {KEY}"}
    assert not [
        path for path in run.folder.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()
    ]
    judge.asked.clear()
    called("score", run.folder)
    assert (json.loads((run.folder / "result.json").read_text()), judge.asked) == (run.result, [])


def test_an_interrupted_run_asks_nothing(tmp_path, judge):
    assert judged(tmp_path, judge, lambda: True).score().verdict == "inconclusive"
    assert not judge.asked


def test_damaged_verdicts_are_a_doubt(tmp_path, judge):
    run = judged(tmp_path, judge)
    (tmp_path / "verdicts.jsonl").write_text('[]\n{"key": "a')
    assert "none is saved" in run.score().doubts[0].text


def test_it_tries_again_and_drops_a_temperature_that_is_refused(tmp_path, judge):
    def behave(body):
        if len(judge.asked) == 1:
            return 429, "busy"
        return (400, "temperature is not supported") if "temperature" in body else knows_nicknames(body)

    judge.behave = behave
    assert judged(tmp_path, judge).score().verdict == "pass"


def test_it_gives_up_on_a_judge_that_keeps_failing(judge):
    judge.behave = lambda body: (401, "")
    cases = [Case("wise", "?", ("a",), str(n)) for n in range(100)]
    assert len(judge_client.ask_judge(JudgeEndpoint(**judge.keys, concurrency=1), cases)) == 10


def test_a_wrong_key_shows_before_the_run(tmp_path, judge):
    judge.behave = lambda body: (401, KEY)
    plan = Run(tmp_path, {"score": "judge", "judge": judge.keys}).plan
    with pytest.raises(InputError, match="cannot be used: it replied with status 401"):
        check_judges(plan.conditions.values())


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"score": "judge"}, "needs a `judge`"),
        ({"judge": {"url": "http://localhost/v1", "model": "wise"}}, "only asked under `score: judge`"),
    ],
)
def test_the_score_and_its_endpoint_go_together(tmp_path, keys, problem):
    with pytest.raises(InputError, match=problem):
        Run(tmp_path, keys)


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("**Correct.**", True),
        ("<think>INCORRECT, or is it?</think>CORRECT", True),
        ("The correct answer is Paris.\nVerdict: INCORRECT", False),
        ('{"verdict": "incorrect"}', False),
        ("Not correct", False),
        ("Correct answer: Paris", None),
        ('{"correct": false}', None),
        ("CORRECT\nINCORRECT", None),
    ],
)
def test_a_verdict_is_read_only_where_it_is_plain(text, verdict):
    found = verdict_in(text)
    assert (None if isinstance(found, str) else found) is verdict


def test_a_saved_run_can_be_given_a_judge_who_is_then_asked_only_if_given_again(tmp_path, judge):
    run, second, third = (tmp_path / name for name in ("run", "second", "third"))
    Run(run, duration="2s", expect=["success_rate >= 70%"]).play(
        lambda at: reply(answer="The City of Light")
    ).score()
    keys = ["--set", "load.score=judge", "--set", f"load.judge={json.dumps(judge.keys)}"]
    assert called("score", run, *keys, "--out", second).returncode == 0
    assert not any(KEY in path.read_text() for path in second.rglob("*") if path.is_file())
    judge.asked.clear()
    assert called("score", second, "--set", "load.fallback=[]", "--out", third).returncode == 0
    assert called("score", third, "--set", "load.score=exact").returncode == 1
    assert not judge.asked
