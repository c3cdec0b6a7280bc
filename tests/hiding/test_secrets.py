import hashlib
import json
import os
import sqlite3
from contextlib import closing

import pytest

from testbed.hiding.secrets import Secrets
from tests.support.histories import Run, kinds, reply
from tests.support.runs import command, local, needs_root, play

SECRETS = {"OUTSIDE_TOKEN": 'v4r/"iable é', "URL_KEY": "query-value", "BODY_SECRET": "body-value"}
ENVIRONMENT = {"API_KEY": "sk-1234", "DATABASE": "postgres://app:hunter2@db/x", "INNOCENT": "zq81Lk3vB7w2Xp"}
SCENARIO = {
    "name": "run ${BODY_SECRET}",
    "services": {"app": local("leaky.py", "${OUTSIDE_TOKEN}", environment=ENVIRONMENT)},
    "load": {
        "url": "http://app:8000/?k=${URL_KEY}",
        "headers": {"Authorization": "Bearer header-token"},
        "json": {"k": "${BODY_SECRET}", "echo": "header-token"},
        "rate": "2/s",
        "arrivals": "even",
    },
    "duration": "1s",
}
MARKS = ("v4r", "query-value", "body-value", "sk-1234", "hunter2", "zq81", "header-token")


@needs_root
def test_secrets_reach_the_service_and_nothing_that_is_saved(tmp_path):
    run = play(tmp_path, SCENARIO, env=os.environ | SECRETS)
    reply = json.loads(run.events("request")[0]["body"])
    given = " ".join([*ENVIRONMENT.values(), SECRETS["OUTSIDE_TOKEN"]])
    assert reply["digest"] == hashlib.sha256(given.encode()).hexdigest()
    assert reply["path"] == "/?k=${URL_KEY}"
    checked = command("check", tmp_path / "scenario.yaml", "--json", env=os.environ | SECRETS).stdout
    saved = {path.name: path.read_text() for path in run.folder.rglob("*.*")}
    assert {"manifest.json", "history.jsonl", "app.log", "card.html", "report.html"} <= saved.keys()
    texts = saved | {"run": run.output, "check": checked}
    assert [(name, mark) for name, text in texts.items() for mark in MARKS if mark in text] == []
    assert command("score", run.folder).returncode == run.code


def secrets_of(tmp_path, **environment):
    return Secrets.of_plan(Run(tmp_path, services={"app": {"image": "a", "environment": environment}}).plan)


def app(**keys):
    return {"services": {"app": {"image": "a"} | keys}}


URL = "http://app:8000/ask"
PLACES = {
    "json": {"load": {"json": {"api_key": "opensesame"}}},
    "nested json": {"load": {"json": {"a": [{"credentials": {"value": ["opensesame"]}}]}}},
    "form": {"load": {"form": {"password": "opensesame"}}},
    "audio": {"load": {"url": "ws://app/", "answer": None, "audio": {"end": {"token": "opensesame"}}}},
    "form as text": {"load": {"body": "user=ann&password=opensesame&next=1"}},
    "json as text": {"load": {"body": '{"a": {"apiKey": "opensesame"}}'}},
    "header": {"load": {"headers": {"Authorization": "Token opensesame"}}},
    "cookie": {"load": {"headers": {"Cookie": "theme=dark; sid=opensesame"}}},
    "query": {"load": {"url": URL + "?q=1&access_token=open%73esame&r=2"}},
    "step": {"load": {"url": None, "steps": [{"url": URL, "json": {"secret": "opensesame"}}]}},
    "verify": {"load": {"json": "{{ id }}", "verify": {"url": URL + "?key=opensesame", "ids": "$[*]"}}},
    "setup": {"setup": [{"url": URL, "json": {"login": {"password": "opensesame"}}}]},
    "flag": app(command=["serve", "--api-key", "opensesame"]),
    "joined flag": app(entrypoint="serve --env=HF_TOKEN=opensesame"),
    "shell": app(command=["sh", "-c", "redis-server --requirepass opensesame && true"]),
    "curl user": app(healthcheck={"test": "curl -u ann:opensesame localhost"}),
    "curl header": app(healthcheck={"test": "curl -H 'Authorization: Bearer opensesame' localhost"}),
    "url in a command": app(command="serve postgres://ann:opensesame@db/x"),
    "probe": app(ready={"http": "http://ann:opensesame@app:8000/"}),
    "connection string": app(environment={"DSN": "host=db password=opensesame"}),
    "file": app(files={"/etc/app.ini": "[db]\npassword = opensesame\n"}),
    "prepare": {"prepare": [{"service": "app", "command": "login --token opensesame"}]},
    "fault": {
        "timeline": [{"at": "1s", "fault": "exec", "service": "app", "command": "x --pass opensesame"}]
    },
}


@pytest.mark.parametrize("place", PLACES)
def test_a_literal_secret_is_found_wherever_it_is_written(tmp_path, place):
    plan = Run(tmp_path, **PLACES[place]).plan
    secrets = Secrets.of_plan(plan)
    assert "esame" in plan.model_dump_json()
    assert "esame" not in secrets.hide(plan).model_dump_json()
    assert "esame" not in secrets.hide_in_text("refused\\nopensesame.")


def test_a_body_loses_its_secrets_and_keeps_the_rest(tmp_path):
    kept = {"max_tokens": 64, "q": "{{ input }}", "auth": True, "stop_token": "</s>", "sort_key": "name"}
    plan = Run(tmp_path, {"json": kept | {"pin": 1234, "key": "abc"}}).plan
    saved = Secrets.of_plan(plan).hide(plan).conditions["stressed"].loads[0].json_body
    assert saved == kept | {"pin": "(hidden)", "key": "(hidden)"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DB", "postgres"),
        ("MODEL", "Qwen2.5-0.5B-Instruct-Q4_K_M.gguf"),
        ("CLASS", "AutoModelForCausalLM"),
        ("BACKEND", "http://auth:8000/v1?mode=fast"),
        ("AUTH_MODE", "disabled"),
        ("API_KEY_FILE", "/run/key"),
        ("PWD", "/home/ann"),
        ("MAX_TOKENS", "1000000"),
        *((name, "pneumonia") for name in ("KEYWORDS", "AUTHOR", "TOKENIZER", "passages", "SPIN", "BYPASS")),
    ],
)
def test_a_plain_setting_stays_in_a_log(tmp_path, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    secrets = secrets_of(tmp_path, **{name: value, "COPY": f"${{{name}}}"})
    assert secrets.hide_in_text(f"cannot reach {value}") == f"cannot reach {value}"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "pneumonia") for name in ("PGPASSWORD", "apiKey", "API_KEY2", "tokenValue", "SIM_PIN")),
        ("OPENAI", "sk-proj-9f8Kq2LmZx71Ab"),
        ("TENANT", "123e4567-e89b-12d3-a456-426614174000"),
    ],
)
def test_a_secret_is_known_by_its_name_or_its_look(tmp_path, name, value):
    assert secrets_of(tmp_path, **{name: value}).hide_in_text(f"got {value}.") == f"got ${{{name}}}."


def test_a_number_stays_one_and_a_services_name_stays(tmp_path):
    services = {"postgres": {"image": "a", "environment": {"PASSWORD": "postgres", "PIN": "123456"}}}
    secrets = Secrets.of_plan(Run(tmp_path, {"url": "http://postgres/"}, services=services).plan)
    assert secrets.hide_in_text('{"postgres": 123456}') == '{"postgres": 999999}'


def test_a_file_loses_its_secrets_and_a_database_still_opens(tmp_path):
    secrets = secrets_of(tmp_path, API_KEY="sk-1234é")
    assert secrets.hide_in_bytes("é sk-1234é\r\n".encode()) == "é ${API_KEY}\r\n".encode()
    path = tmp_path / "store.db"
    with closing(sqlite3.connect(path)) as store, store:
        store.execute("create table t as select 'ann', 'sk-1234é', 'last'")
    path.write_bytes(secrets.hide_in_bytes(path.read_bytes()))
    with closing(sqlite3.connect(path)) as store:
        assert store.execute("select * from t").fetchall() == [("ann", "*********", "last")]


KEY = "qwen-4821-la-zebra"


def judged(path, load, answer, expected, *, hide):
    run = Run(path, load, duration="5s", **app(environment={"MODEL_KEY": KEY}))
    events = run.history(lambda at: reply(answer=answer, model=KEY) | {"fields": {"expected": expected}})
    if hide:
        events = Secrets.of_plan(run.plan).hide_in_history(events, run.plan.conditions["stressed"])
    return run.save(events).score(), run.folder.history_path("stressed").read_text()


@pytest.mark.parametrize(
    ("load", "answer", "expected"),
    [
        ({"fallback": {"json": "$.model", "matches": "^qwen"}}, "Paris", "Paris"),
        ({"fallback": {"json": "$.model", "matches": "KEY"}}, "Paris", "Paris"),
        ({"declined": {"body": r"qwen-\d+"}}, "Paris", "Paris"),
        ({}, KEY, "4821"),
        ({}, KEY, "key"),
        ({}, KEY, "9999"),
        ({"score": "f1"}, f"Paris {KEY}", "Paris in France"),
        ({"score": "wer"}, f"Paris in {KEY} France, they all say", "Paris in France, they all say"),
        ({"score": "cer"}, "Paris", "Paris"),
    ],
)
def test_hiding_changes_no_outcome_or_score(tmp_path, load, answer, expected):
    real, _ = judged(tmp_path / "real", load, answer, expected, hide=False)
    hidden, history = judged(tmp_path / "hidden", load, answer, expected, hide=True)
    assert (hidden.conditions, hidden.doubts) == (real.conditions, real.doubts)
    assert "zebra" not in history


def test_a_value_that_a_rule_or_the_expected_answer_holds_is_no_secret(tmp_path):
    rule = {"fallback": {"json": "$.model", "equals": KEY}}
    marked, _ = judged(tmp_path / "rule", rule, "Paris", "Paris", hide=True)
    right, _ = judged(tmp_path / "row", {"score": "exact"}, KEY, KEY, hide=True)
    assert marked.conditions["stressed"].outcomes["fallback"] == 10
    assert right.conditions["stressed"].outcomes["ok"] == 10


@pytest.mark.parametrize("load", [{"fallback": {"body": "z[a-f]b"}}, {"score": "cer"}])
def test_a_rule_that_reads_a_secrets_characters_is_a_doubt_and_no_leak(tmp_path, load):
    result, history = judged(tmp_path, load, KEY, "Paris", hide=True)
    assert kinds(result.doubts) == ["secret_in_reply"]
    assert "MODEL_KEY" in result.doubts[0].text
    assert "zebra" not in history
