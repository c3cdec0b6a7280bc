"""Sweeps and repeats on the real rig, through the command line."""

import json
import shlex
import signal
from contextlib import ExitStack

import pytest

from testbed.experiments.host_lock import host_lock
from testbed.spec.quantities import parse_size
from tests.support.processes import dask_cluster, have_ended, rigs_of, started, until
from tests.support.runs import TESTBED, called, command, local, needs_root, write_scenario

pytestmark = needs_root
NEED = 100
KEYS = {
    "load": {"url": "http://app:8000/", "rate": "5/s", "arrivals": "even"},
    "duration": "400ms",
    "expect": ["success_rate >= 100%"],
}


@pytest.fixture
def scenario(tmp_path):
    return write_scenario(tmp_path, KEYS | {"services": {"app": local("needs_memory.py", NEED)}})


def trusted_runs(folder):
    return [run for run in json.loads((folder / "sweep.json").read_text())["runs"] if run["trusted"]]


def test_a_known_memory_need_is_found_across_a_ctrl_c(scenario, tmp_path):
    out = tmp_path / "out"
    arguments = ["sweep", scenario, "--find", "sites.device.hardware.memory=64MB..256MB", "--out", out]
    arguments += ["--within", "50%"]
    with started(*TESTBED, *arguments, log=tmp_path / "log") as sweep:
        until(lambda: (out / "sweep.json").exists() and trusted_runs(out))
        rigs, first = until(lambda: rigs_of(sweep)), trusted_runs(out)
        sweep.send_signal(signal.SIGINT)
        assert sweep.wait(60) == 130
    assert have_ended(rigs) and "To resume" in (tmp_path / "log").read_text()

    done = command(*arguments)
    assert done.returncode == 0, done.stdout
    (point,) = json.loads((out / "sweep.json").read_text())["breaking_points"]
    assert parse_size(point["fails"]) < NEED * 2**20 < parse_size(point["passes"])
    assert trusted_runs(out)[: len(first)] == first and len(trusted_runs(out)) == 2


def test_each_cell_starts_from_the_same_files_and_leaves_none(tmp_path):
    serve = shlex.join(local("needs_memory.py", 20)["command"])
    script = f"mkdir only-once && echo x > only-once/note && exec {serve}"
    path = write_scenario(tmp_path, KEYS | {"services": {"app": {"command": ["sh", "-c", script]}}})
    done = command("sweep", path, "--vary", "seed=1,2", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert sorted(file.name for file in tmp_path.iterdir()) == ["runs", "scenario.yaml"]
    assert len(list(tmp_path.glob("runs/*/*/stressed/files/only-once/note"))) == 2


def test_repeats_wait_their_turn_and_each_has_its_seed(scenario, tmp_path):
    out, log = tmp_path / "out", tmp_path / "log"
    with ExitStack() as stack:
        with host_lock(print):
            arguments = ["run", scenario, "--repeat", 2, "--set", "seed=7", "--out", out]
            repeat = stack.enter_context(started(*TESTBED, *arguments, log=log))
            until(lambda: "Waiting for a run" in log.read_text())
            assert not list(out.iterdir())
        assert repeat.wait(180) == 0, log.read_text()
    summary = json.loads((out / "repeat.json").read_text())
    assert [(run["run"], run["seed"]) for run in summary["runs"]] == [("seed-7", 7), ("seed-8", 8)]
    assert summary["conditions"]["stressed"]["success_rate"]["mean"]["value"] == 1
    assert called("compare", out, out / "seed-8").returncode == 0


def test_a_sweep_on_two_dask_workers_survives_losing_one(scenario, tmp_path):
    pytest.importorskip("distributed")
    out = tmp_path / "out"
    with ExitStack() as stack:
        address, workers = stack.enter_context(dask_cluster(tmp_path))
        arguments = ["sweep", scenario, "--vary", "sites.device.hardware.memory=64MB,256MB", "--out", out]
        sweep = stack.enter_context(
            started(*TESTBED, *arguments, "--scheduler", address, log=tmp_path / "log")
        )
        lost, rigs = until(lambda: next(((w, rigs) for w in workers if (rigs := rigs_of(w))), None))
        lost.kill()
        (left,) = (worker for worker in workers if worker is not lost)
        until(lambda: rigs_of(left))
        assert have_ended(rigs), "the lost worker's run must tear down before the next begins"
        assert sweep.wait(180) == 1, (tmp_path / "log").read_text()
    runs = trusted_runs(out)
    assert [run["verdict"] for run in runs] == ["fail", "pass"]
    assert (out / runs[1]["run"] / "stressed/history.jsonl").stat().st_size > 0
