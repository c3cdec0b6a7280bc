"""Finding the engine, reaching it over ssh, and saying so when it does not answer."""

import hashlib
import json
import os
import socket
import sys
from uuid import uuid4

import pytest

from testbed.controller import placement
from testbed.controller.rig_inputs import files_needed
from testbed.errors import RigError
from testbed.rig.engine import connect
from testbed.rig.engine_over_ssh import ssh_command
from testbed.scenario.resolve import load_plan
from tests.support.runs import called, write_scenario

# Answers each request as an engine would, and notes each login.
ENGINE = """
import json, sys
print(json.dumps(sys.argv[1:]), file=open(sys.argv[0] + ".logins", "a"))
for line in sys.stdin.buffer:
    if line.startswith(b"GET"):
        body = json.dumps({"ApiVersion": "1.45", "asked": line.split()[1].decode()})
    elif not line.strip():
        print(f"HTTP/1.1 200 OK\\r\\nContent-Length: {len(body)}\\r\\n\\r\\n{body}", end="", flush=True)
"""
SCENARIO = {
    "services": {"app": {"image": "app"}},
    "load": {"url": "http://app:8000/", "rate": "1/s"},
    "duration": "1s",
}


@pytest.fixture
def ssh(tmp_path, monkeypatch):
    """Puts a program in ssh's place, and names an engine that no other test has."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"ssh://pi@board-{uuid4().hex}.invalid")

    def install(program):
        (tmp_path / "ssh").write_text(f"#!{sys.executable} -S\n{program}")
        (tmp_path / "ssh").chmod(0o755)

    return install


def test_all_clients_share_one_login_and_speak_the_engines_version(ssh, tmp_path):
    ssh(ENGINE)
    assert [connect().info()["asked"] for _ in range(3)] == ["/v1.45/info"] * 3
    (login,) = map(json.loads, (tmp_path / "ssh.logins").read_text().splitlines())
    assert login[-1] == "docker system dial-stdio"


@pytest.mark.parametrize(
    ("url", "ending"),
    [
        ("ssh://clinic", ["--", "clinic", "docker system dial-stdio"]),  # The port is ssh's own affair.
        ("ssh://pi@[::1]:2222/", ["-l", "pi", "-p", "2222", "--", "::1", "docker system dial-stdio"]),
        ("ssh://b/run/my engine", ["--", "b", "docker '--host=unix:///run/my engine' system dial-stdio"]),
    ],
)
def test_what_ssh_is_told(url, ending):
    command = ssh_command(url)
    assert command[command.index("ConnectTimeout=30") + 1 :] == ending


def test_a_refused_login_is_told_in_sshs_words(ssh):
    ssh("raise SystemExit('Warning: something\\npi@board: Permission denied (publickey).')")
    with pytest.raises(RigError, match=r"^no Docker engine answers at ssh://pi@.*names: pi@board: Perm.*\.$"):
        connect()


def test_a_missing_ssh_is_named(ssh):
    with pytest.raises(RigError, match="install OpenSSH's client"):
        connect()


@pytest.mark.parametrize(
    "url", ["ssh://pi:hunter2@b", "tcp://pi:hunter2@b:1", "ssh://b:port", "ssh://", "x://"]
)
def test_an_address_that_is_none_is_refused_and_shows_no_password(ssh, monkeypatch, url):
    monkeypatch.setenv("DOCKER_HOST", url)
    with pytest.raises(RigError, match="which DOCKER_HOST names") as refusal:
        connect()
    assert "hunter2" not in str(refusal.value)


def name_by_context(folder, monkeypatch, url):
    meta = folder / "contexts/meta" / hashlib.sha256(b"clinic").hexdigest()
    meta.mkdir(parents=True)
    context = {"Name": "clinic", "Metadata": {}, "Endpoints": {"docker": {"Host": url}}}
    (meta / "meta.json").write_text(json.dumps(context))
    (folder / "config.json").write_text('{"currentContext": "clinic"}')
    monkeypatch.setenv("DOCKER_CONFIG", str(folder))
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    monkeypatch.delenv("DOCKER_CONTEXT", raising=False)


@pytest.mark.parametrize("by_context", [False, True])
@pytest.mark.parametrize("words", ["run scenario.yaml", "up scenario.yaml", "calibrate", "clean"])
def test_an_engine_that_was_named_and_does_not_answer_is_one_line(tmp_path, monkeypatch, words, by_context):
    url = f"unix://{tmp_path}/none.sock"
    monkeypatch.setenv("DOCKER_HOST", url)
    if by_context:
        name_by_context(tmp_path, monkeypatch, url)
    write_scenario(tmp_path, SCENARIO)
    done = called(*words.split(), cwd=tmp_path)
    namer = "the Docker context clinic" if by_context else "DOCKER_HOST"
    said = f"error: no Docker engine answers at {url}, which {namer} names: No such file or directory\n"
    assert (done.returncode, done.stdout) == (4, said)
    assert not os.path.exists(tmp_path / "runs")


def test_doctor_does_not_pass_this_host_off_as_the_engine_that_was_named(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    done = called("doctor")
    assert done.returncode == 4
    assert [line[:13].split() for line in done.stdout.splitlines()[2:]] == [["NO", "docker"], ["NO", "rig"]]
    assert done.stdout.count("none.sock") == 1


def test_the_example_is_a_container_where_no_local_process_can_run(tmp_path, monkeypatch):
    monkeypatch.setattr(placement, "engine_is_elsewhere", lambda: True)
    assert called("init", cwd=tmp_path).returncode == 0
    plan = load_plan(tmp_path / "scenario.yaml")
    files = files_needed(plan, {name: [] for name in plan.conditions}, placement.Mode.IMAGE)
    assert str(tmp_path / "example_service.py") in files


def test_a_port_that_refuses_is_named(monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{unused.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "*")
        with pytest.raises(RigError, match=r"at tcp://127.0.0.1:\d+, .*: Connection refused$"):
            connect()
