import hashlib
import json
import os

import pytest

from testbed.controller.hiding import hidden_events
from testbed.history.secrets import Secrets
from testbed.scenario.resolve import load_plan
from tests.support.histories import Run, kinds, reply
from tests.support.runs import command, local, needs_root, play, write_scenario

SECRETS = {"FROM_OUTSIDE": 'v4r/"iable é', "IN_URL": "query-value", "IN_BODY": "body-value"}
ENVIRONMENT = {"API_KEY": "sk-1234", "DATABASE": "postgres://app:hunter2@db/x", "INNOCENT": "zq81-literal"}
SCENARIO = {
    "name": "run ${IN_BODY}",
    "services": {"app": local("leaky.py", "${FROM_OUTSIDE}", environment=ENVIRONMENT)},
    "load": {
        "url": "http://app:8000/?k=${IN_URL}",
        "headers": {"Authorization": "Bearer header-token"},
        "json": {"k": "${IN_BODY}", "echo": "header-token"},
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
    given = " ".join([*ENVIRONMENT.values(), SECRETS["FROM_OUTSIDE"]])
    assert reply["digest"] == hashlib.sha256(given.encode()).hexdigest()
    assert reply["path"] == "/?k=${IN_URL}"
    checked = command("check", tmp_path / "scenario.yaml", "--json", env=os.environ | SECRETS).stdout
    saved = {path.name: path.read_text() for path in run.folder.rglob("*.*")}
    assert {"manifest.json", "history.jsonl", "app.log", "card.html", "report.html"} <= saved.keys()
    texts = saved | {"run": run.output, "check": checked}
    assert [(name, mark) for name, text in texts.items() for mark in MARKS if mark in text] == []
    assert command("score", run.folder).returncode == run.code


def test_hiding_changes_no_outcome(tmp_path):
    environment = {"PASSWORD": "postgres", "SOURCE": "local-cache", "PIN": "123456", "TEXT": "Call the nurse"}
    load = {"url": "http://postgres/", "rate": "1/s", "fallback": {"json": "$.from", "equals": "local-cache"}}
    services = {"postgres": {"image": "x", "environment": environment}}
    secrets = Secrets(
        load_plan(write_scenario(tmp_path, {"services": services, "load": load, "duration": "1s"}))
    )
    reply = {"answer": "Call the nurse, postgres", "from": "local-cache", "pin": 123456}
    hidden = secrets.hide_in_event({"type": "request", "body": json.dumps(reply)})
    assert json.loads(hidden["body"]) == reply | {"pin": 999999}


@pytest.mark.parametrize(
    ("name", "is_secret"),
    [(name, True) for name in ("PGPASSWORD", "apiKey", "X-Auth-User", "API_KEY2", "tokenValue", "SIM_PIN")]
    + [(name, False) for name in ("KEYWORDS", "AUTHOR", "MAX_TOKENS", "TOKENIZER", "passages", "SPIN")],
)
def test_a_name_suggests_a_secret_by_its_words(tmp_path, name, is_secret):
    run = Run(tmp_path, services={"app": {"image": "a", "environment": {name: "pneumonia diarrhoea"}}})
    assert (Secrets(run.plan).hide_text("pneumonia") != "pneumonia") == is_secret


def test_a_variable_is_hidden_on_any_hint(tmp_path, monkeypatch):
    monkeypatch.setenv("KEYID", "1234567")
    run = Run(tmp_path, services={"app": {"image": "a", "environment": {"ID": "${KEYID}"}}})
    assert Secrets(run.plan).hide_text("1234567") == "9999999"


@pytest.mark.parametrize(
    ("rule", "doubts", "fallbacks"),
    [
        ({"matches": "^qwen"}, ["secret_in_reply"], 0),
        ({"matches": "^x"}, [], 0),
        ({"equals": "qwen2.5:0.5b"}, [], 120),
    ],
)
def test_hiding_that_changes_a_judgement_is_a_doubt(tmp_path, rule, doubts, fallbacks):
    services = {"app": {"image": "a", "environment": {"FALLBACK_MODEL": "qwen2.5:0.5b"}}}
    run = Run(tmp_path, {"fallback": {"json": "$.model"} | rule}, services=services)
    events = run.history(lambda at: reply(answer="Paris", model="qwen2.5:0.5b"))
    result = run.save(hidden_events(events, Secrets(run.plan), run.plan.conditions["stressed"])).score()
    assert (kinds(result.doubts), result.conditions["stressed"].outcomes["fallback"]) == (doubts, fallbacks)
    assert all("FALLBACK_MODEL" in doubt.text for doubt in result.doubts)
