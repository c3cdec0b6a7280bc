"""The rig in a container: for a user who is not root, and for an engine elsewhere."""

import io
import json
import os
import select
import socket
import subprocess
import sysconfig
import tarfile
import threading
import tomllib
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from urllib.request import ProxyHandler, build_opener
from uuid import uuid4

import pytest

from testbed import api
from testbed.controller.placement import Mode, engine, python_command
from testbed.extras import OF_DRIVERS
from tests.support.host import run_id_of, traces_of, wait_until
from tests.support.runs import (
    BASE_IMAGE,
    NOBODY,
    REPOSITORY,
    SERVICES,
    TESTBED,
    as_docker_group_member,
    command,
    contained,
    local,
    needs_docker,
    play,
)

pytestmark = needs_docker

SCENARIO = {
    "profile": "3G",
    "sites": {"device": {"hardware": {"memory": "300MB", "slowdown": 2}}},
    "services": {
        "app": contained("planted.py", "mended", volumes=["data:/data"]),
        "llm": contained("answers.py", site="cloud", ready={"port": 8000}),
        "model": {"builtin": "llm", "site": "cloud"},
    },
    "links": {"uplink": {"rtt": "100ms"}},
    "load": {
        "url": "http://app:8000/ask",
        "body": {"file": "question.json"},
        "rate": "4/s",
        "arrivals": "even",
        "deadline": "3s",
        "fallback": {"json": "$.degraded"},
    },
    "duration": "5s",
    "timeline": [{"name": "down", "at": "2s", "for": "1.5s", "fault": "outage"}],
}


def assert_it_played(run):
    assert run.stressed["metrics"]["success_rate"] == 1, run.output
    assert run.stressed["during"]["down"]["outcomes"]["fallback"] >= 3
    assert run.stressed["sites"]["device"]["memory"] == 300 * 2**20
    assert traces_of(run_id_of(run.folder)) == []


def test_a_user_who_is_not_root(open_folder):
    user = os.geteuid() or NOBODY
    (open_folder / "question.json").write_text("{}")
    services = SCENARIO["services"] | {"who": {"command": ["sh", "-c", "echo $GREETING $(id -u); sleep 99"]}}
    del services["model"]  # It would be this Python, which the user may be unable to run.
    timeline = [*SCENARIO["timeline"], {"at": "4.8s", "for": "1s", "fault": "dns"}]
    run = play(
        open_folder,
        SCENARIO | {"services": services, "timeline": timeline},
        become=as_docker_group_member(open_folder),
        env=os.environ | {"HOME": str(open_folder), "GREETING": "hello"},
    )
    assert_it_played(run)
    assert f"hello {user}" in run.log("who")
    assert {path.stat().st_uid for path in run.folder.rglob("*")} == {user}


@pytest.fixture
def far_engine():
    """This host's engine on a loopback port, which is all that can be seen of an engine elsewhere."""
    own_socket = engine().socket  # Now, as DOCKER_HOST will name the port.

    def pass_on(near):
        with near, socket.socket(socket.AF_UNIX) as far, suppress(OSError):
            far.connect(own_socket)
            other = {near: far, far: near}
            while other and (ready := select.select(list(other), [], [], 300)[0]):
                if data := ready[0].recv(2**16):
                    other[ready[0]].sendall(data)
                else:
                    other.pop(ready[0]).shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=pass_on, args=[server.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=accept, daemon=True).start()
        yield f"tcp://127.0.0.1:{server.getsockname()[1]}"
        server.shutdown(socket.SHUT_RDWR)


def unless_unused(member):
    """Packages' own tests, and SciPy, which only scoring imports, are most of the files to copy."""
    return None if member.name.endswith("/tests") or member.name.startswith("rig/scipy") else member


@pytest.fixture
def rig_image():
    """What the rig's Dockerfile makes, but from the packages that are installed here."""
    if sysconfig.get_python_version() != "3.11":
        pytest.skip("the base image has Python 3.11")
    client, name, archive = engine().api, f"testbed-test-rig:{uuid4().hex[:8]}", io.BytesIO()
    needed, packages = ["lowres-testbed"], {d.name.lower().replace("_", "-"): d for d in distributions()}
    extras = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for package in needed:
        wants = [r for r in packages[package].requires or [] if "extra ==" not in r]
        wants += [requirement for extra in OF_DRIVERS for requirement in extras[extra]]
        names = (
            r.replace("_", "-").lower().translate(str.maketrans("<>=!~;[(", " " * 8)).split()[0]
            for r in wants
        )
        needed += [n for n in dict.fromkeys(names) if n in packages and n not in needed]
    tops = {file.parts[0] for package in needed[1:] for file in packages[package].files} - {
        "..",
        "__pycache__",
    }
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add(REPOSITORY / "testbed", "rig/testbed")
        for top in tops:
            tar.add(Path(sysconfig.get_path("purelib"), top), f"rig/{top}", filter=unless_unused)
    container = client.create_container(BASE_IMAGE)
    try:
        client.put_archive(container, "/", archive.getvalue())
        client.commit(container, *name.split(":"), changes="ENV PYTHONPATH=/rig")
    finally:
        client.remove_container(container)
    yield name
    client.remove_image(name, force=True)


def with_other_protocols(image):
    """They need their extras in the rig's image, and the clips and a `.proto` file's imports beside it."""
    phones = REPOSITORY / "scenarios/phones"
    listener = {"image": image, "command": "python3 /phones/listener.py", "volumes": [f"{phones}:/phones:ro"]}
    call = {"url": "grpc://model/clinic.Model/Ask", "proto": str(SERVICES / "protos/clinic/model.proto")}
    speech = {"url": "ws://asr:2700", "protocol": "vosk", "dataset": str(phones / "clips.csv")}
    once = {"rate": "1/s", "arrivals": "even"}
    return {
        "services": {"model": contained("grpc_model.py", "0.0.0.0:50051", image=image), "asr": listener},
        "load": [{"name": "call"} | call | once, {"name": "speech"} | speech | once],
        "duration": "1s",
    }


def assert_it_can_be_held(scenario):
    def is_normal():
        with build_opener(ProxyHandler({})).open(system.url(), timeout=30) as reply:
            return "degraded" not in json.load(reply)

    with api.up(scenario) as system:
        wait_until(is_normal)
        with system.outage():
            assert not is_normal()


def test_an_engine_elsewhere_gets_the_files(tmp_path, far_engine, rig_image, monkeypatch):
    (tmp_path / "question.json").write_text(json.dumps({"padding": "x" * 2**21}))
    elsewhere = os.environ | {"DOCKER_HOST": far_engine, "TESTBED_RIG_IMAGE": rig_image}
    assert_it_played(play(tmp_path, SCENARIO, env=elsewhere))

    with monkeypatch.context() as patch:
        for name in ("DOCKER_HOST", "TESTBED_RIG_IMAGE"):
            patch.setenv(name, elsewhere[name])
        assert_it_can_be_held(tmp_path / "scenario.yaml")

    drivers = play(tmp_path, with_other_protocols(rig_image), env=elsewhere, out="drivers")
    assert [event.get("status") for event in drivers.events("request")] == [200, 200], drivers.output

    elsewhere["XDG_CACHE_HOME"] = str(tmp_path)
    done = subprocess.run([*TESTBED, "calibrate"], env=elsewhere, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, f"Measuring the speed of {engine().info['Name']}\n")

    with_process = SCENARIO | {"services": SCENARIO["services"] | {"here": local("answers.py")}}
    refused = play(tmp_path, with_process, env=elsewhere, out="refused")
    assert refused.code == 2
    assert "services.here: a local process cannot run on an engine elsewhere" in refused.output
    assert not refused.folder.exists()


def test_doctor_tries_the_host():
    done = command("doctor")
    found = {line[3:13].strip(): line[:2] for line in done.stdout.splitlines()}
    assert done.returncode == 0, done.stdout
    assert {found[name] for name in ("testbed", "docker", "host", "rig", "links", "mounts")} == {"ok"}


@needs_docker
def test_the_rigs_container_is_given_no_flag_that_a_slow_first_ping_spoils():
    words = python_command(Mode.BORROWED, "0" * 8)
    assert not [word for word in words if word.partition("=")[0] == "--device"]
    assert "--device-cgroup-rule=c 10:200 rwm" in words
