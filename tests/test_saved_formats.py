"""What a release saved opens, whole, in every later one. The fixtures are never made again."""

import json
import shutil
from pathlib import Path

import pytest

from testbed import api
from testbed.experiments.comparing.saved import read_run
from testbed.scenario.resolve import load_plan
from tests.support.runs import called

FORMATS = sorted((Path(__file__).parent / "fixtures").glob("format-*"))
_WORDING = ("findings", "notes", "methods", "reason", "reasons", "formula", "text")


@pytest.fixture(params=FORMATS, ids=lambda path: path.name)
def saved(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "saved")


def figures(value, *path):
    """Every value by its path, but for sentences, which may be reworded."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in _WORDING:
                yield from figures(inner, *path, key)
    else:
        yield path, value


def test_a_saved_run_scores_as_it_did(saved):
    result = saved / "run/result.json"
    then = dict(figures(json.loads(result.read_text())))
    result.unlink()
    assert called("score", saved / "run").returncode == 0
    now = dict(figures(json.loads(result.read_text())))
    assert then[("conditions", "stressed", "outcomes", "fallback")] >= 10
    recovery = [path for path in then if "recovery_time" in (path[-1], then.get((*path[:-1], "metric")))]
    is_first = json.loads((saved / "run/manifest.json").read_text())["format"] == 1
    for path in [path for path in recovery if is_first and isinstance(then[path], float)]:
        # Format 1's was timed to when the request was scheduled, and not to when its answer arrived.
        assert 0 < now[path] - then.pop(path) < 1
    assert {path: now.get(path, "gone") for path in then} == pytest.approx(then)


def test_it_is_compared_by_todays_rules_and_left_as_it_is(saved):
    then = (saved / "run/result.json").read_text()
    assert read_run(saved / "run").result == api.score(shutil.copytree(saved / "run", saved / "twin"))
    assert (saved / "run/result.json").read_text() == then


def test_a_saved_run_gives_a_card_and_can_be_compared(saved):
    assert called("card", saved / "run").returncode == 0
    assert "Raspberry Pi 4" in (saved / "run/card.html").read_text()
    assert called("compare", saved / "run", shutil.copytree(saved / "run", saved / "twin")).returncode == 0


@pytest.mark.parametrize("from_profile", [False, True])
def test_a_saved_scenario_and_profile_mean_what_they_did(saved, from_profile):
    flags = {"profile": str(saved / "run/profile.json"), "settings": ["sites={}"]} if from_profile else {}
    stressed = load_plan(saved / "scenario.yaml", **flags).conditions["stressed"]
    hardware, link = stressed.sites["device"].hardware, stressed.links["uplink"].shape
    assert (hardware.memory, hardware.slowdown, link.rtt, link.down) == (512 * 2**20, 2, 0.17, 9e6)
    assert [(fault.name, fault.start) for fault in stressed.faults] == [("blackout", 1.5), ("busy", 3.5)]


def test_a_baseline_from_before_the_default_score_changed_can_still_be_used():
    baseline, candidate = (folder / "run" for folder in FORMATS[:2])
    (comparison,) = json.loads(called("compare", baseline, candidate, "--json").stdout)["comparisons"]
    assert (comparison["comparable"], comparison["requests"]) == (True, 33)
    assert any("looking up a name took no time" in note for note in comparison["notes"])
