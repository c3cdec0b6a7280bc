"""Plays real scenarios through the command line, as a user would."""

import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import pytest
import yaml

from testbed.cli import execute
from testbed.controller.placement import engine
from testbed.errors import RigError
from testbed.rig.engine import connect

REPOSITORY = Path(__file__).parents[2]
SERVICES = Path(__file__).parent / "services"
TESTBED = [sys.executable, "-m", "testbed"]
BASE_IMAGE = "testbed-base"
NOBODY = 65534


@cache
def why_no_docker():
    try:
        if not connect().images(BASE_IMAGE):
            return f"the image {BASE_IMAGE} is not built; run `make base-images`"
    except RigError as error:
        return str(error)
    return None


# tests/conftest.py skips these where they cannot run, and keeps them out of `make check`.
needs_root = pytest.mark.needs_root
needs_docker = pytest.mark.needs_docker


def local(script, *arguments, **keys):
    """A service that runs a file of `services/` as a local process."""
    return {"command": [sys.executable, str(SERVICES / script), *map(str, arguments)]} | keys


def contained(script, *arguments, volumes=(), **keys):
    """The same in a container."""
    command = ["python3", f"/services/{script}", *map(str, arguments)]
    return {"image": BASE_IMAGE, "command": command, "volumes": [f"{SERVICES}:/services:ro", *volumes]} | keys


@dataclass
class Run:
    code: int
    output: str
    folder: Path

    @cached_property
    def result(self):
        assert (self.folder / "result.json").exists(), self.output
        return json.loads((self.folder / "result.json").read_text())

    @property
    def stressed(self):
        return self.result["conditions"]["stressed"]

    def findings(self, kind):
        return [finding for finding in self.result["findings"] if finding["kind"] == kind]

    def events(self, kind, condition="stressed"):
        lines = (self.folder / condition / "history.jsonl").read_text().splitlines()
        return [event for event in map(json.loads, lines) if event["type"] == kind]

    def log(self, service, condition="stressed"):
        return (self.folder / condition / "logs" / f"{service}.log").read_text()


def write_scenario(folder, scenario):
    """`scenario` is YAML, or a mapping, which has no reference condition unless it says so."""
    path = folder / "scenario.yaml"
    path.write_text(
        scenario if isinstance(scenario, str) else yaml.safe_dump({"reference": False} | scenario)
    )
    return path


def as_docker_group_member(folder):
    """Gives `folder` to a user who is not root, and returns the words that run a command as that user."""
    if os.geteuid() != 0:
        return []
    if not shutil.which("setpriv"):
        pytest.skip("setpriv is needed to leave root")
    for path in (folder, *folder.rglob("*")):
        os.chown(path, NOBODY, NOBODY, follow_symlinks=False)
    # It may still read root's files, among which this Python may be.
    reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    docker_group = os.stat(engine().socket).st_gid
    return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", f"--groups={docker_group}", *reading]


def command(*arguments, seconds=300, become=(), **options):
    arguments = [*become, *TESTBED, *map(str, arguments)]
    return subprocess.run(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=seconds, **options
    )


def called(*arguments, cwd="."):
    """As `command`, but in this process, which is far cheaper. Not for what starts a rig."""
    with chdir(cwd), redirect_stdout(io.StringIO()) as output, redirect_stderr(output):
        code = execute(list(map(str, arguments)))
    return subprocess.CompletedProcess(arguments, code, output.getvalue())


def play(folder, scenario, *arguments, out="run", **options):
    path = scenario if isinstance(scenario, Path) else write_scenario(folder, scenario)
    done = command("run", path, "--out", folder / out, *arguments, **options)
    assert "Traceback" not in done.stdout, done.stdout
    return Run(done.returncode, done.stdout, folder / out)
