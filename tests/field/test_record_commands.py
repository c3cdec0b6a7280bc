"""`testbed record` and `testbed endpoint` as processes, and what they refuse."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from filelock import FileLock

from testbed.cli import execute
from testbed.field.journal import read_journal
from testbed.spec.profile import read_profile
from tests.support.runs import TESTBED

KEY = "a key for the tests"
USUAL = ["--budget", "1MB", "--for", "1m", "--key", KEY]
# The paths of Mac and Windows, which have no kernel timestamps here, and none of Linux's own modules.
ELSEWHERE = """
import sys
sys.modules.update(dict.fromkeys(["pyroute2", "docker", "locust", "resource"]))
import testbed.cli, testbed.field.recording, testbed.field.replayable, testbed.field.sockets as sockets
sockets.sys = type("Windows", (), {"platform": "win32"})
testbed.cli.main()
"""


@contextmanager
def started(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def has_both_capacities(folder):
    entries = list(read_journal(folder)) if (folder / "log.jsonl").exists() else []
    return len({one.way for entry in entries for one in entry.capacities}) == 2


def test_a_recorder_that_is_killed_leaves_a_log_that_gives_a_trace(tmp_path, capsys):
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with started(*TESTBED, "endpoint", address, "--key", KEY) as endpoint:
        assert "Listening" in endpoint.stdout.readline()
        options = ["--out", str(tmp_path), "--budget", "130kB", "--for", "10s", "--key", KEY]
        with started(sys.executable, "-c", ELSEWHERE, "record", address, *options) as recorder:
            deadline = time.monotonic() + 60
            while not has_both_capacities(tmp_path):
                assert time.monotonic() < deadline and not recorder.poll(), recorder.stdout.read()
                time.sleep(0.1)
    assert execute(["record", "--out", str(tmp_path)]) == 0
    assert "profile.json" in capsys.readouterr().out
    assert read_profile("profile.json", tmp_path).link.trace.up == str(tmp_path / "trace.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (USUAL, "there is no default one"),
        ([], "holds no recording"),
        (["127.0.0.1:9", "--for", "1m"], "--budget is missing"),
        (["127.0.0.1:9", *USUAL[:4]], "set TESTBED_KEY"),
        (["127.0.0.1", *USUAL], "is not HOST:PORT"),
        (["udp://127.0.0.1:9", *USUAL], "is not HOST:PORT"),
        (["127.0.0.1:9", *USUAL, "--budget", "5"], "--budget: 5 needs a unit"),
        (["127.0.0.1:9", *USUAL, "--for", "100h"], "so long a recording takes 6 MB or more"),
        (["127.0.0.1:9", *USUAL, "--for", "0"], "from 5s to 168h"),
    ],
)
def test_bad_options_are_refused_before_anything_is_made(tmp_path, capsys, monkeypatch, arguments, message):
    monkeypatch.delenv("TESTBED_KEY", raising=False)
    assert execute(["record", "--out", str(tmp_path / "site"), *arguments]) == 2
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_two_recorders_cannot_share_a_budget(tmp_path, capsys):
    with FileLock(tmp_path / ".lock"):
        assert execute(["record", "127.0.0.1:9", "--out", str(tmp_path), *USUAL]) == 2
    assert "another `testbed record`" in capsys.readouterr().err


def test_someone_elses_log_is_left_alone(tmp_path, capsys):
    (log := tmp_path / "log.jsonl").write_text('{"level": "info"}\n')
    assert execute(["record", "127.0.0.1:9", "--out", str(tmp_path), *USUAL]) == 2
    assert "is not the log of a recording" in capsys.readouterr().err
    assert log.read_text() == '{"level": "info"}\n'
