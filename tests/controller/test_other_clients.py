"""The user's side on a Mac or on Windows. This file runs there too, in the project's workflow."""

import json
import os
import subprocess
import sys

import pytest

from testbed.controller.placement import Mode
from testbed.controller.rig_inputs import files_needed
from testbed.errors import InputError
from testbed.scenario.resolve import load_plan
from testbed.spec import services
from testbed.wire.paths import RigPaths, on_the_rig
from tests.support.runs import write_scenario

LOAD = {"url": "http://app:8000/", "rate": "1/s"}
# The commands import their parts late, so every module of the user's side is loaded here.
WITHOUT_LINUX = """
import importlib, os, pkgutil, signal, sys
import asyncio, docker, filelock, numpy, psutil, typer  # Each knows its own way on another OS.
sys.modules.update(dict.fromkeys(["pyroute2", "fcntl", "resource", "pwd", "grp", "termios", "pty"]))
for name in ("sysconf", "uname", "geteuid", "getuid", "fork", "sched_getaffinity", "O_NONBLOCK", "O_CLOEXEC"):
    vars(os).pop(name, None)
for name in ("SIGHUP", "SIGKILL"):
    vars(signal).pop(name, None)
import testbed.api, testbed.pytest_plugin
for part in ("cli", "controller", "experiments", "report", "scenario", "scoring", "starter"):
    package = importlib.import_module(f"testbed.{part}")
    for module in pkgutil.walk_packages(package.__path__, f"testbed.{part}."):
        importlib.import_module(module.name)
"""


def test_the_users_side_loads_without_what_only_linux_has():
    done = subprocess.run([sys.executable, "-c", WITHOUT_LINUX], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("path", "there"),
    [
        (r"C:\Users\Zoë\my clips\a.wav", "/windows/c/Users/Zoë/my clips/a.wav"),
        (r"c:\data\lists\../a.wav", "/windows/c/data/a.wav"),
        (r"\\wsl$\Ubuntu\home\a", "/windows/wsl$/ubuntu/home/a"),
        (r"\\?\D:\long", "/windows/d/long"),
        (r"/home/a\b", r"/home/a\b"),
    ],
)
def test_where_a_file_lands(path, there):
    assert on_the_rig(path) == there


@pytest.mark.parametrize("escaped", [False, True])
def test_an_order_names_files_where_they_landed_and_keeps_all_other_text(escaped):
    clip, share = "C:\\é\\a.wav", r"\\nas\clips"
    others = [f'where is "{clip}"?', r"C:\Windows", "/data", "C:"]
    order = json.dumps({"files": [clip, share], "others": others}, ensure_ascii=escaped)
    renamed = json.loads(RigPaths([clip, share, "/data"]).in_json(order))
    assert renamed == {"files": ["/windows/c/é/a.wav", "/windows/nas/clips"], "others": others}


@pytest.mark.parametrize("source", [r"C:\my data", "c:/my data", r"\\nas\share\data", r".\data"])
def test_a_mount_in_windows_own_spelling(monkeypatch, source):
    with monkeypatch.context() as patch:
        patch.setattr(os, "name", "nt")
        bind, named = services.short_volume(f"{source}:/data:ro"), services.short_volume("c:/data")
    assert (bind["type"], bind["source"], bind["target"], bind["read_only"]) == (
        "bind",
        source,
        "/data",
        True,
    )
    assert (named["type"], named["source"]) == ("volume", "c")


@pytest.mark.parametrize("in_compose", [False, True])
def test_a_scenario_that_was_written_on_windows_reads_anywhere(tmp_path, in_compose):
    (tmp_path / "data/models").mkdir(parents=True)
    (tmp_path / "data/models/weights").touch()
    (tmp_path / "data/rows.csv").write_text("input\nhello\n")
    stack = {"services": {"app": {"image": "app", "volumes": [r".\data\models:/srv/models:ro"]}}}
    (tmp_path / "compose.yaml").write_text(json.dumps(stack))
    scenario = {"load": LOAD | {"dataset": r"data\rows.csv", "body": "{{ input }}"}, "duration": "1s"}
    plan = load_plan(
        write_scenario(tmp_path, scenario | ({"compose": "compose.yaml"} if in_compose else stack))
    )
    played, data = plan.conditions["stressed"], tmp_path.resolve() / "data"
    (volume,) = played.services["app"].volumes
    assert (volume.source, volume.target) == (str(data / "models"), "/srv/models")
    assert played.loads[0].dataset == str(data / "rows.csv")


@pytest.mark.skipif(sys.platform != "linux", reason="the paths are Linux's")
@pytest.mark.parametrize("source", ["/", "/sys/fs", "/var", "/var/tmp"])
def test_nothing_is_copied_over_the_files_of_the_engines_host(tmp_path, source):
    app = {"image": "app", "volumes": [f"{source}:/host:ro"]}
    plan = load_plan(write_scenario(tmp_path, {"services": {"app": app}, "load": LOAD, "duration": "1s"}))
    with pytest.raises(InputError, match="cannot be copied to an engine elsewhere"):
        files_needed(plan, {"stressed": []}, Mode.IMAGE)
