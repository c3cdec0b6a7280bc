"""What becomes of a command whose output, or whose report, cannot be written."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from testbed import api
from testbed.cli.outputs import Output
from testbed.report import files
from tests.support.runs import TESTBED, local, needs_root, write_scenario
from tests.support.saved_runs import saved

SCENARIO = {
    "services": {"app": local("needs_memory.py", 20)},
    "load": {"url": "http://app:8000/", "rate": "5/s", "arrivals": "even"},
    "duration": "400ms",
    "expect": ["success_rate >= 100%"],
}


@pytest.fixture
def unread():
    """A pipe whose reader has left."""
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def code_of(*arguments, **streams):
    return subprocess.run([*TESTBED, *map(str, arguments)], timeout=120, **streams).returncode


def test_a_closed_pipe_changes_neither_the_reports_nor_the_exit_code(tmp_path, unread):
    folder = saved(tmp_path / "run", expect=["success_rate >= 90%"])
    assert code_of("score", folder, stdout=unread, stderr=unread) == 0
    assert (folder / "junit.xml").exists()
    assert code_of("no-such-command", stdout=unread, stderr=unread) == 2


def test_outputs_that_were_closed_from_the_start_are_not_reused():
    script = "from testbed.cli.outputs import guard_outputs as g; g(); print('a'); "
    script += "raise SystemExit(open('/dev/null').fileno())"
    assert (
        subprocess.run(["sh", "-c", '"$0" -c "$1" >&- 2>&-', sys.executable, script], timeout=60).returncode
        == 3
    )


def test_a_terminal_that_hung_up_is_no_loss():
    window, terminal = pty.openpty()
    output = Output(terminal)
    os.close(window)
    assert output.write(b"text") == 4 and output.loss is None
    os.close(terminal)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_that_a_full_disk_lost_is_an_error():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*TESTBED, "--help"], stdout=full, stderr=subprocess.PIPE, timeout=60)
    assert (done.returncode, done.stderr) == (
        4,
        b"error: cannot write to standard output: No space left on device\n",
    )


@needs_root
def test_a_run_that_nobody_reads_goes_on_to_its_verdict(tmp_path, unread):
    path = write_scenario(tmp_path, SCENARIO)
    assert code_of("run", path, "--out", tmp_path / "run", stdout=unread, stderr=unread) == 0
    assert all((tmp_path / "run" / name).exists() for name in files._ALL_FILES)


@needs_root
def test_a_run_without_its_junit_file_gives_no_result(tmp_path, monkeypatch):
    monkeypatch.setitem(files._ALL_FILES, "junit.xml", lambda run: 1 / 0)
    with pytest.raises(api.RigError, match=r"cannot write .*junit\.xml"):
        api.run(write_scenario(tmp_path, SCENARIO), out=tmp_path / "run")
    assert (tmp_path / "run/result.json").exists()
