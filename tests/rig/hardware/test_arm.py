import json
import platform
import shlex
from uuid import uuid4

import pytest

from testbed.controller.docker_command import docker_build
from testbed.controller.launcher import ask_rig
from testbed.rig.engine import connect
from testbed.rig.hardware.qemu import find_qemu
from testbed.rig.owner import new_run_id
from testbed.rig.tiny_programs import tiny_program
from testbed.wire.orders import Done, Emulate
from tests.support.runs import BASE_IMAGE, contained, needs_docker, needs_root, play, why_no_docker

ARM_IMAGE = f"{BASE_IMAGE}:arm64"
CAN_EMULATE = platform.machine() == "x86_64" and find_qemu("arm64") and not why_no_docker()
pytestmark = [
    needs_root,
    needs_docker,
    pytest.mark.skipif(
        not (CAN_EMULATE and connect().images(ARM_IMAGE)), reason=f"needs qemu and {ARM_IMAGE}"
    ),
]


def on_arm(preset, arm, *arguments, path="/", **keys):
    return {
        "sites": {"device": {"hardware": {"preset": preset, "arm": arm, "slowdown": 1}}},
        "services": {"app": contained("on_device.py", *arguments, **{"arm_image": ARM_IMAGE} | keys)},
        "load": {"url": f"http://app:8000{path}", "rate": "4/s", "arrivals": "even"},
        "duration": "1s",
    }


def test_full_plays_the_run_on_the_devices_processor_and_marks_its_timing(tmp_path):
    run = play(tmp_path, on_arm("pi 5", "full", "dot-product", path="/view"))
    seen = json.loads(run.events("request")[0]["body"])
    assert (seen["machine"], "CPU part\t: 0xd0b" in seen["cpuinfo"]) == ("aarch64", True)
    assert (seen["cpuinfo"].count("processor\t"), seen["MemTotal"]) == (seen["cores"], 4 * 2**30)
    assert (run.stressed["emulated"], run.stressed["metrics"]["energy_per_request"]) == (True, None)
    assert run.stressed["sites"]["device"]["methods"]["speed"] == "qemu's, not the device's"


def test_check_times_the_native_build_and_compares_the_arm_builds_answers(tmp_path):
    run = play(tmp_path, on_arm("pi 4", "check"))
    check = run.result["arm_check"]
    assert (check["status"], check["compared"], check["matching"]) == ("ran", 4, 4)
    assert check["methods"]["instruction_set"] == "arm64 under qemu, as cortex-a72"
    assert run.stressed["emulated"] is False


def test_an_instruction_that_the_device_lacks_is_named(tmp_path):
    run = play(tmp_path, on_arm("pi 4", "full", "dot-product"))
    assert [finding["service"] for finding in run.findings("illegal_instruction")] == ["app"]
    assert run.code == 1


def test_a_missing_build_is_a_finding_of_its_own(tmp_path):
    run = play(tmp_path, on_arm("pi 4 armv7", "check"))
    assert run.result["arm_check"]["status"] == "missing"
    assert "app has no armv7 build" in run.findings("arm_missing")[0]["text"]


def test_an_x86_program_is_no_arm_build_whether_it_starts_the_service_or_is_started_by_it(tmp_path):
    (tmp_path / "helper").write_bytes(tiny_program("amd64", "hold"))
    (tmp_path / "helper").chmod(0o755)
    (tmp_path / "Dockerfile").write_text(f"FROM {ARM_IMAGE}\nCOPY helper /\n")
    tag = f"testbed-test-mixed:{uuid4().hex[:8]}"
    docker_build(tag, tmp_path, "--platform=linux/arm64")
    scenario = on_arm("pi 4", "check", arm_image=tag)
    app = scenario["services"]["app"]
    app["command"] = ["sh", "-c", f"/helper & exec {shlex.join(app['command'])}"]
    scenario["services"]["side"] = {"image": tag, "command": "/helper"}
    try:
        run = play(tmp_path, scenario)
    finally:
        connect().remove_image(tag)
    assert run.result["arm_check"]["status"] == "missing", run.output
    assert [finding["text"] for finding in run.findings("arm_missing")] == [
        f"side has no arm64 build: {tag} is labelled arm64, but its /helper is a program for amd64",
        "app has no arm64 build: app ran /helper, which is a program for amd64",
    ]


def test_a_32_bit_program_runs():
    assert ask_rig(Emulate(arches=["armv7"]), new_run_id()) == Done()
