"""The engines that users have now, on the host that most have: cgroup v2, systemd, AppArmor and netem."""

import os
import subprocess
from pathlib import Path

import pytest

from testbed.controller.docker_command import docker_build
from testbed.controller.images import Images, NoImage
from testbed.rig.engine import connect
from testbed.rig.engine_kinds import has_containerd_store, is_podman
from testbed.rig.tiny_programs import tiny_program
from testbed.spec.services import Service
from tests.support.runs import needs_docker
from tests.vm.outside import HOST
from tests.vm.stack import play_the_stack

pytestmark = [needs_docker, pytest.mark.skipif(os.uname().nodename != HOST, reason="`make test-vm` runs it")]


def nothing_is_left():
    return not connect().containers(all=True) and not list(Path("/sys/fs/cgroup").glob("testbed*"))


def images():
    return Images(lambda arches: None, print)


def test_the_stack_on_docker_with_the_containerd_store(tmp_path):
    assert has_containerd_store(connect())
    run = play_the_stack(tmp_path)
    assert run.result["verdict"] == "pass", run.output
    assert nothing_is_left()


def test_the_stack_on_podman(tmp_path, monkeypatch):
    with open("/dev/vdd", "rb") as saved:
        subprocess.run(["podman", "load", "--quiet"], stdin=saved, check=True, timeout=600)
    monkeypatch.setenv("DOCKER_HOST", "unix:///run/podman/podman.sock")
    assert is_podman(connect())
    run = play_the_stack(tmp_path)
    assert run.result["verdict"] == "pass", run.output
    assert nothing_is_left()


def test_buildkit_gives_the_same_id_again_and_cannot_pass_x86_off_as_arm(tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM scratch\nCOPY --chmod=755 serve /\n")
    (tmp_path / "serve").write_bytes(tiny_program("amd64", "hold"))
    service = Service(build=str(tmp_path), command="/serve")
    assert images().native("app", service).id == images().native("app", service).id
    with pytest.raises(NoImage, match="labelled arm64, but its /serve is a program for amd64"):
        images().for_arch("app", service, "arm64")


def test_one_local_image_may_hold_both_builds(tmp_path):
    (tmp_path / "Dockerfile").write_text(
        "FROM scratch\nARG TARGETARCH\nCOPY --chmod=755 $TARGETARCH /serve\n"
    )
    for arch in ("amd64", "arm64"):
        (tmp_path / arch).write_bytes(tiny_program(arch, "hold"))
    docker_build("testbed-both", tmp_path, "--platform=linux/amd64,linux/arm64")
    found = images().for_arch("app", Service(image="testbed-both", command="/serve"), "arm64")
    assert (found.arch, found.platform) == ("arm64", "linux/arm64")
