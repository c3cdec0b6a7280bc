"""What an exploration writes, and that a failure's file is the scenario that was played."""

import json
from xml.etree import ElementTree

import pytest

from testbed.cli.console import console
from testbed.errors import InputError
from testbed.experiments.explore.explorer import Explorer
from testbed.experiments.explore.folder import Folder
from testbed.experiments.explore.moves import Moves
from testbed.experiments.explore.reports import print_exploration
from testbed.experiments.explore.subject import Subject, trial_keys
from testbed.experiments.explore.summary import summarise
from testbed.scenario.resolve import load_plan
from tests.support.breakable import gateway
from tests.support.made_up_trials import drive
from tests.support.runs import called
from tests.support.saved_runs import HOSTILE


def test_a_failures_file_gives_the_plan_that_was_played_and_no_file_holds_a_secret(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("TOKEN", "hunter2-from-the-shell")
    faults = [{"fault": "http", "service": "llm", "status": 401, "body": "$$5 ${TOKEN}"}]
    scenario = gateway(tmp_path, name=HOSTILE, explore={"faults": faults}, severe={"profile": "2G"})
    settings = ["services.app.environment.API_KEY=hunter3-as-typed", "load.rate=6/s"]
    subject = Subject.of(scenario, "3G intermittent", 7, settings, "docker")
    plan, out = subject.plan(), tmp_path / "runs/out"
    explorer = drive(Explorer(plan, Moves(plan, False)), lambda steps: ["crashes"] * len(steps), 4)
    with Folder.open(out, subject, plan) as folder:
        for played in explorer.played:
            folder.add(played, None)
        folder.save(found := summarise(explorer, 20), is_last=True)

    (failure,) = found.failures
    assert (out / failure.file).read_text().startswith("# With HTTP fault on llm (status 401")
    assert not any("hunter" in path.read_text() for path in out.rglob("*.*") if path.is_file())
    monkeypatch.setenv("API_KEY", "hunter3-as-typed")
    replayed = load_plan(out / failure.file)
    tried = subject.plan_of_trial(plan, trial_keys(plan, failure.timeline, failure.duration, [failure.gate]))
    assert (replayed.conditions, replayed.seed, replayed.folder) == (tried.conditions, 7, str(tmp_path))
    (fault,) = replayed.conditions["stressed"].faults
    assert fault.spec.body == "$5 hunter2-from-the-shell" and list(replayed.conditions) == ["stressed"]

    suite = ElementTree.parse(out / "junit.xml").find("testsuite")
    assert [case.get("name") for case in suite.findall("testcase[failure]")] == [failure.name]
    assert int(suite.get("tests")) == len(suite.findall("testcase"))
    assert "<script" not in (out / "explore.html").read_text()
    assert json.loads((out / "explore.json").read_text())["verdict"] == "fail"
    print_exploration(found, console())
    assert "broke 1/1" in capsys.readouterr().out


def test_it_resumes_past_a_line_that_was_cut_off_but_not_with_another_scenario(tmp_path):
    subject, out = Subject.of(gateway(tmp_path), None, None, [], "docker"), tmp_path / "out"
    plan = subject.plan()
    explorer = drive(Explorer(plan, Moves(plan, False)), lambda steps: [], 3)
    with Folder.open(out, subject, plan) as folder:
        folder.save(summarise(explorer, 0))
        for played in explorer.played:
            folder.add(played, None)
        with pytest.raises(InputError, match="another exploration"), Folder.open(out, subject, plan):
            pass
    (out / "trials.jsonl").write_bytes((out / "trials.jsonl").read_bytes()[:-9])
    with Folder.open(out, subject, plan) as folder:
        assert list(folder.earlier_trials()) == explorer.played[:2]
        folder.add(explorer.played[2], None)
        assert list(folder.earlier_trials()) == explorer.played
    reseeded = subject.model_copy(update={"seed": 1}).plan()
    with pytest.raises(InputError, match="has changed"), Folder.open(out, subject, reseeded):
        pass
    with pytest.raises(InputError, match="is not an exploration"), Folder.open(tmp_path, subject, plan):
        pass


@pytest.mark.parametrize(
    ("flags", "said"),
    [(["--budget", "5s"], "from 10 s"), (["--budget", "90"], "needs a unit"), (["--jobs", "0"], "from 1 to")],
)
def test_a_bad_option_is_refused_before_anything_is_made(tmp_path, flags, said):
    done = called("explore", gateway(tmp_path), "--out", tmp_path / "out", *flags)
    assert (done.returncode, said in done.stdout, (tmp_path / "out").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("extends: other.yaml", r"other.yaml:1: extends: .* would extend itself"),
        ("extends: ../gone.yaml", "gone.yaml does not exist"),
        ("extends: {file: scenario.yaml, sets: []}", "unknown key 'sets'"),
        ("extends: scenario.yaml\nduration: soon", "other.yaml:2: duration"),
    ],
)
def test_a_mistake_in_a_scenario_that_extends_another_is_located(tmp_path, text, said):
    gateway(tmp_path)
    (tmp_path / "other.yaml").write_text(text)
    with pytest.raises(InputError, match=said):
        load_plan(tmp_path / "other.yaml")


def test_trials_may_be_set_shorter_than_the_scenarios_own_timeline(tmp_path):
    timeline = [{"name": "late", "at": "20s", "for": "5s", "fault": "outage"}]
    expect = ["success_rate >= 80% during late", "crashes == 0"]
    scenario = gateway(tmp_path, duration="30s", timeline=timeline, expect=expect)
    subject = Subject.of(scenario, None, None, ["duration=10s"], "docker")
    plan, out = subject.plan(), tmp_path / "out"
    explorer = drive(Explorer(plan, Moves(plan, False)), lambda steps: ["crashes"] * len(steps), 4)
    assert (explorer.criteria.duration, explorer.criteria.left_out) == (10, expect[:1])
    with Folder.open(out, subject, plan) as folder:
        folder.save(found := summarise(explorer, 20), is_last=True)
    assert load_plan(out / found.failures[0].file).conditions["stressed"].duration < 20
    with pytest.raises(InputError, match="after the run has ended"):
        Subject.of(scenario, None, None, ["timeline.0.at=40s"], "docker").plan()
