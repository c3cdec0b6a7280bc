"""The sweep's bookkeeping, over made-up runs."""

import json

import pytest
import yaml

from testbed.cli.console import console
from testbed.controller.session import Observer
from testbed.errors import InputError, RigError
from testbed.experiments.comparing.match import match_runs
from testbed.experiments.comparing.saved import read_run
from testbed.experiments.sweep.driver import Sweep
from testbed.experiments.sweep.heat_map import SHADES, grid_of, print_sweep, sweep_page
from testbed.experiments.sweep.record import played
from testbed.experiments.sweep.runners import Local
from testbed.experiments.sweep.search import parse_search
from testbed.experiments.sweep.spec import Spec, parse_axes
from testbed.experiments.sweep.task import Task, play
from testbed.history.folder import RunFolder
from testbed.plan import Plan
from testbed.spec.profile import Profile
from tests.support.histories import BLACKOUT, LOAD
from tests.support.runs import called, write_scenario
from tests.support.saved_runs import DOUBT, HOSTILE, NAIVE, saved

GATES = ["success_rate >= 90%"]
MODE = "services.app.environment.MODE"
PLAYS = {
    "good": {},
    "naive": {"behave": NAIVE},
    "doubted": {"play": {"extra": [DOUBT | {"detail": HOSTILE}]}},
}


class MadeUp(Local):
    def __init__(self, how):
        super().__init__(print)
        self.how = how

    def finished(self, stop):
        (task, out), self._next = self._next, None
        saved(out, expect=GATES, **self.how(task.cell))
        return [out]


@pytest.fixture
def scenario(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    monkeypatch.setattr("testbed.experiments.host_lock._LOCK", tmp_path / "lock")
    (tmp_path / "rows.jsonl").write_text('{"input": "a"}\n')
    keys = {"name": HOSTILE, "duration": "60s", "timeline": [BLACKOUT], "expect": GATES}
    services = {"app": {"image": "app", "environment": {"TOKEN": "${TOKEN}"}}}
    return write_scenario(tmp_path, keys | {"services": services, "load": LOAD | {"dataset": "rows.jsonl"}})


def swept(scenario, how=lambda cell: PLAYS[cell[MODE]], **spec):
    with Sweep.open(Spec(scenario=str(scenario), **spec), scenario.parent / "out") as sweep:
        sweep.play(MadeUp(how), lambda message: None)
    return sweep.record


def test_the_heat_map_shades_only_numbers_and_keeps_text_as_text(scenario, capsys):
    record = swept(scenario, axes={"services.app.user": [HOSTILE], MODE: list(PLAYS)})
    assert [run.cell[MODE] for run in record.runs] == ["good", "naive", "doubted", "doubted"]
    assert record.exit_code == 1

    def squares(metric):
        return [(square.value, square.shade) for square in grid_of(record, metric).rows[0][1]]

    assert squares("success_rate") == [("100%", SHADES[0]), ("75%", SHADES[1]), ("", None)]
    assert squares("latency_p95")[1] == (">= 5 s", None)
    page = sweep_page(record, "success_rate")
    assert "<script" not in page and "\x1b" not in page and "&lt;script&gt;" in page
    print_sweep(record, "success_rate", console())
    assert "\x1b" not in capsys.readouterr().out
    assert "hunter2" not in (scenario.parent / "out/sweep.json").read_text() + page


def test_a_fixed_setting_is_not_saved_but_still_holds_on_resuming(scenario):
    axes, secret = {MODE: ["good"]}, ["services.app.environment.KEY=hunter3"]
    swept(scenario, axes=axes, settings=secret)
    assert "hunter3" not in (scenario.parent / "out/sweep.json").read_text()
    assert swept(scenario, axes=axes, settings=secret).spec.settings == secret
    with pytest.raises(InputError, match="has changed"):
        swept(scenario, axes=axes, settings=["services.app.environment.KEY=other"])


def test_match_tells_apart_the_variants_of_a_sweep(scenario):
    swept(scenario, axes={MODE: ["naive", "good"]})
    (ranking,) = match_runs(Profile(), scenario.parent).rankings
    assert [entry.system for entry in ranking.entries] == [f"rag {MODE}=good", f"rag {MODE}=naive"]


def test_resuming_plays_only_what_is_unsettled(scenario):
    assert swept(scenario, axes={MODE: ["good", "doubted"]}).exit_code == 3
    scenario.write_text("# A comment changes nothing.\n" + scenario.read_text())
    record = swept(scenario, lambda cell: {}, axes={MODE: ["good", "doubted"]})
    assert [run.run for run in record.runs] == ["001-good", "002-doubted", "003-doubted", "004-doubted"]
    assert record.exit_code == 0


@pytest.mark.parametrize("changed", ["scenario", "dataset", "variable", "options"])
def test_a_change_is_refused_on_resuming_and_between_runs(scenario, monkeypatch, changed):
    spec = Spec(scenario=str(scenario), axes={MODE: ["good"]})
    swept(scenario, axes=spec.axes)
    with Sweep.open(spec, scenario.parent / "out") as sweep:
        task = Task(
            spec=spec, cell={MODE: "good"}, probe={MODE: "good"}, digest=next(iter(sweep.digests.values()))
        )
    before = (scenario.parent / "out/sweep.json").read_text()
    if changed == "scenario":
        scenario.write_text(scenario.read_text().replace("60s", "61s"))
    elif changed == "dataset":
        (scenario.parent / "rows.jsonl").write_text('{"input": "b"}\n')
    elif changed == "variable":
        monkeypatch.setenv("TOKEN", "other")
    else:
        spec.seed = task.spec.seed = 1
    with pytest.raises(InputError, match="choose another --out"):
        swept(scenario, axes=spec.axes, seed=spec.seed)
    with pytest.raises(InputError, match="not as it was"):
        play(task, scenario.parent / "never", Observer())
    assert (scenario.parent / "out/sweep.json").read_text() == before


def test_each_cell_has_its_own_search_and_a_doubted_run_is_played_again(scenario):
    doubts = [PLAYS["doubted"]]

    def how(cell):
        limit = {"2G": 4, "3G": 20}[cell["profile"]]
        return (
            doubts.pop()
            if doubts
            else PLAYS["good" if float(cell["timeline.blackout.for"][:-1]) <= limit else "naive"]
        )

    search = parse_search("timeline.blackout.for=1s..32s", "50%")
    record = swept(scenario, how, axes={"profile": ["2G", "3G"]}, search=search)
    assert record.runs[0].cell == record.runs[1].cell
    assert [(point.passes, point.fails) for point in record.breaking_points] == [
        ("3.67s", "4.56s"),
        ("16.8s", "20.8s"),
    ]
    assert "it passes at 3.67s" in sweep_page(record, "success_rate")


def test_a_search_that_was_saved_with_no_hard_end_resumes(scenario):
    search = parse_search("timeline.blackout.for=1s..32s", "50%")
    first = swept(scenario, lambda cell: {}, search=search)
    path = scenario.parent / "out/sweep.json"
    record = json.loads(path.read_text())
    assert record["spec"]["search"].pop("harder") == "higher"
    path.write_text(json.dumps(record))
    assert swept(scenario, lambda cell: {}, search=search).runs == first.runs


def test_a_run_whose_reports_are_missing_is_not_counted(scenario, monkeypatch):
    def run_plan(plan, path, out, observer, **options):
        saved(out, expect=GATES)
        raise RigError("cannot write junit.xml")

    monkeypatch.setattr("testbed.experiments.sweep.task.run_plan", run_plan)
    done = called("sweep", scenario, "--vary", f"{MODE}=a", "--out", scenario.parent / "out")
    assert done.returncode == 4 and f"error: {MODE}=a: cannot write junit.xml" in done.stdout
    assert json.loads((scenario.parent / "out/sweep.json").read_text())["runs"] == []


def test_a_ctrl_c_that_comes_while_a_run_is_scored_still_ends_the_series(scenario, monkeypatch):
    def run_plan(plan, path, out, observer, **options):
        result = read_run(saved(out, expect=GATES)).result
        observer.interrupted()
        return RunFolder(out), result

    for module, options in {
        "sweep.task": ["sweep", "--vary", "seed=1,2", "--jobs", 1],
        "repeat": ["run", "--repeat=2"],
    }.items():
        monkeypatch.setattr(f"testbed.experiments.{module}.run_plan", run_plan)
        assert called(*options, scenario, "--out", scenario.parent / module).returncode == 130
        assert len(list((scenario.parent / module).glob("*/result.json"))) == 1


def test_files_that_could_not_be_discarded_are_noted(scenario):
    record = swept(scenario, axes={MODE: ["good"]})
    assert record.cautions == []
    run = read_run(scenario.parent / "out/001-good")
    run.result.files_left.append("/srv/cache")
    record.runs = [played({MODE: "good"}, run)]
    assert "001-good changed files of yours" in record.cautions[0]


def test_a_sweep_resumes_in_a_version_whose_plans_have_more_keys(scenario, monkeypatch):
    axes, dump = {MODE: ["good"]}, Plan.model_dump

    def earlier_dump(plan, **options):
        keys = dump(plan, **options)
        for condition in keys["conditions"].values():
            condition["services"]["app"].pop("user", None)
            condition["loads"][0].pop("ramp", None)
        return keys

    with monkeypatch.context() as then:
        then.setattr(Plan, "model_dump", earlier_dump)
        plan = Spec(scenario=str(scenario)).plan({MODE: "good"}).model_dump(mode="json")
        first = swept(scenario, axes=axes)
    (scenario.parent / "out/001-good/manifest.json").write_text(json.dumps({"plan": plan}))
    assert swept(scenario, axes=axes).runs == first.runs
    scenario.write_text(scenario.read_text().replace("image: app", "image: app\n    user: nobody"))
    with pytest.raises(InputError, match="has changed"):
        swept(scenario, axes=axes)


def test_a_host_that_breaks_twice_ends_the_sweep(scenario):
    with pytest.raises(RigError, match="no TUN"):
        swept(
            scenario, lambda cell: {"play": {"status": "broken", "detail": "no TUN"}}, axes={MODE: ["a", "b"]}
        )


def test_mistakes_are_found_before_anything_is_made(scenario):
    with pytest.raises(InputError, match=r"with load\.rate=fast"):
        swept(scenario, axes={"load.rate": ["1/s", "fast"]})
    with pytest.raises(InputError, match=r"nor a name in it \(blackout\)"):
        swept(scenario, axes={"timeline.outage.for": ["1s"]})
    scenario.write_text(yaml.safe_dump(yaml.safe_load(scenario.read_text()) | {"expect": []}))
    with pytest.raises(InputError, match="needs `expect`"):
        swept(scenario, search=parse_search("load.rate=1/s..9/s", "10%"))
    assert not (scenario.parent / "out").exists()


def test_a_folder_in_use_or_with_other_files_is_left_alone(scenario):
    spec = Spec(scenario=str(scenario), axes={MODE: ["good"]})
    with pytest.raises(InputError, match="is not a sweep"), Sweep.open(spec, scenario.parent):
        pass
    with (
        Sweep.open(spec, scenario.parent / "out"),
        pytest.raises(InputError, match="another sweep is running"),
    ):
        swept(scenario, axes=spec.axes)


def test_axes_as_typed():
    axes = parse_axes(["3G, pi 4"], ["a=1 GB, 2GB", 'b=["x, y", true, 1.10]'], ["c=1"], None)
    assert axes == {"profile": ["3G, pi 4"], "a": ["1 GB", "2GB"], "b": ["x, y", "true", "1.10"]}
    many = [f"{key}={','.join('0123456789')}" for key in "abcdefghijkl"]
    for varied in ([], ["a"], ["a=1,,2"], ["a=1,1"], ["a=1", "a=2"], ["profile=2G,3G"], ["a=[1"], many):
        with pytest.raises(InputError):
            parse_axes([], varied, [], None)
