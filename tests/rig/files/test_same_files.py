"""Every condition starts from the same files, and only the last leaves any."""

import os
from pathlib import Path

import pytest

from tests.support.host import run_id_of, traces_of
from tests.support.runs import (
    SERVICES,
    as_docker_group_member,
    contained,
    local,
    needs_docker,
    needs_root,
    play,
)

BRIEFLY = {"load": {"url": "http://app:8000/", "rate": "5/s"}, "duration": "0.4s", "reference": True}


def contents(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


@needs_docker
@pytest.mark.parametrize("user", [pytest.param("root", marks=needs_root), "docker group"])
def test_no_condition_sees_what_another_wrote(open_folder, user):
    project, home = open_folder / "my project, v2: new", open_folder / "home"
    for folder in (project / "bound", home):
        folder.mkdir(parents=True)
    for name in ("notes", "doomed", "one-file", "bound/notes"):
        (project / name).write_text("mine")
    binds = [{"type": "bind", "source": f"./{name}", "target": f"/{name}"} for name in ("bound", "one-file")]
    in_container = ["/bound/notes", "/bound/new/cache", "/one-file", "/layer", "/data/kept"]
    python = "/usr/bin/python3" if user != "root" else local("")["command"][0]
    services = {
        "app": contained("remembers.py", *in_container, volumes=[*binds, "data:/data"]),
        "helper": {
            "command": [python, str(SERVICES / "remembers.py"), "notes", ".cache/x", "~/.cache/x"],
            "ready": {"port": 8000},
        },
    }
    run = play(
        project,
        BRIEFLY | {"services": services},
        become=as_docker_group_member(open_folder) if user != "root" else (),
        env=os.environ | {"HOME": str(home)},
    )
    assert run.code == 0, run.output
    for condition in ("reference", "stressed"):
        said = [line.partition("] ")[2] for s in services for line in run.log(s, condition).splitlines()]
        assert said == [
            *("/bound/notes=mine", "/bound/new/cache=", "/one-file=mine", "/layer=", "/data/kept="),
            *("notes=mine", ".cache/x=", "~/.cache/x=", "doomed is there"),
        ]
    written = {"notes": "mine+", "one-file": "mine+", "bound/notes": "mine+"}
    written |= {"bound/new/cache": "+", ".cache/x": "+"}
    assert contents(run.folder / "reference/files") == written
    assert {name: (project / name).read_text() for name in written} == written
    assert not (project / "doomed").exists()
    assert set(run.result["files_left"]) == {str(project / name) for name in (*written, "doomed")}
    assert traces_of(run_id_of(run.folder)) == []


@needs_root
def test_a_flag_discards_the_last_conditions_writes_too(tmp_path):
    for name in ("notes", "doomed"):
        (tmp_path / name).write_text("mine")
    services = {"app": local("remembers.py", "notes", "new")}
    run = play(tmp_path, BRIEFLY | {"services": services, "reference": False}, "--discard-writes")
    assert run.result["files_left"] == []
    assert contents(run.folder / "stressed/files") == {"notes": "mine+", "new": "+"}
    assert {path.name for path in tmp_path.iterdir()} == {"notes", "doomed", "scenario.yaml", "run"}
    assert Path(tmp_path, "notes").read_text() == "mine"


@needs_docker
def test_a_store_that_the_reference_filled_hides_no_lost_write(tmp_path):
    scenario = {
        "services": {
            "app": contained("ledger.py", volumes=[".:/app"], working_dir="/app"),
            "llm": contained("answers.py", site="cloud", ready={"port": 8000}),
        },
        "load": {
            "url": "http://app:8000/",
            "json": {"id": "{{ id }}"},
            "rate": "5/s",
            "arrivals": "even",
            "verify": {"url": "http://app:8000/entries", "ids": "$[*]", "every": "0.2s", "within": "0.5s"},
        },
        "duration": "2s",
        "reference": True,
        "timeline": [{"at": "0.9s", "fault": "outage"}],
        "expect": ["lost_writes == 0"],
    }
    run = play(tmp_path, scenario)
    assert run.result["conditions"]["reference"]["metrics"]["lost_writes"] == 0, run.output
    assert run.stressed["metrics"]["lost_writes"] >= 5
    assert run.result["gates"][0]["verdict"] != "pass"
