"""Explorations on the real rig, through the command line."""

import json
from contextlib import ExitStack

import pytest

from tests.support.breakable import gateway
from tests.support.processes import dask_cluster, have_ended, rigs_of, started, until
from tests.support.runs import TESTBED, needs_root, play

pytestmark = needs_root
PAGE = {"fault": "http", "service": "llm", "body": "<html>"}


def trials_in(out):
    path = out / "trials.jsonl"
    return path.read_text().count("\n") if path.exists() else 0


def test_a_crash_is_found_across_a_kill_and_its_file_fails_a_run(tmp_path):
    keys = {"duration": "1s", "expect": ["crashes == 0"], "explore": {"faults": [PAGE]}}
    scenario, out = gateway(tmp_path, "chokes-on-a-page", **keys), tmp_path / "out"
    arguments = ["explore", scenario, "--budget", "10m", "--out", out, "--jobs", 3]
    with started(*TESTBED, *arguments, log=tmp_path / "log") as first:
        until(lambda: trials_in(out))
        rigs = rigs_of(first)
        first.kill()
        until(lambda: have_ended(rigs))
    with started(*TESTBED, *arguments, log=tmp_path / "log") as second:
        until(lambda: "Confirmed" in (tmp_path / "log").read_text())
    assert second.returncode == 130 and "Resuming after" in (tmp_path / "log").read_text()

    (failure,) = json.loads((out / "explore.json").read_text())["failures"]
    assert (failure["name"], len(failure["timeline"])) == ("crashes-http-llm", 1)
    assert (out / failure["report"]).exists() and not (tmp_path / "journal").exists()
    assert play(tmp_path, out / failure["file"]).code == 1


def test_two_dask_workers_explore_and_one_may_be_lost(tmp_path):
    pytest.importorskip("distributed")
    keys = {"duration": "1s", "expect": ["crashes == 0"], "explore": {"faults": [PAGE]}}
    scenario, out = gateway(tmp_path, **keys), tmp_path / "out"
    with ExitStack() as stack:
        address, (lost, left) = stack.enter_context(dask_cluster(tmp_path))
        arguments = [
            "explore",
            scenario,
            "--budget",
            "10m",
            "--out",
            out,
            "--jobs",
            1,
            "--scheduler",
            address,
        ]
        with started(*TESTBED, *arguments, log=tmp_path / "log"):
            rigs = until(lambda: trials_in(out) and rigs_of(left) and rigs_of(lost))
            lost.kill()
            so_far = trials_in(out)
            until(lambda: trials_in(out) >= so_far + 3)
            rigs += rigs_of(left)
        until(lambda: have_ended(rigs))
    assert "Dask has 1 worker" in (tmp_path / "log").read_text()
    numbers = [
        json.loads(line)["trial"]["number"] for line in (out / "trials.jsonl").read_text().splitlines()
    ]
    assert len(set(numbers)) == len(numbers) >= max(numbers) - 1
