import hashlib
import json
import os

from testbed.scenario.resolve import load_plan
from testbed.scenario.secrets import Secrets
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
