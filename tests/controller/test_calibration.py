import json
import os

import pytest

from testbed.controller import calibration
from testbed.controller.calibration import HostSpeed, cache_path, host_speed
from testbed.controller.host_preset import preset_of
from testbed.controller.speed import with_slowdowns
from testbed.rig.hardware.methods import shortfalls
from tests.support.histories import Run
from tests.support.runs import command

HOST = HostSpeed(cpu="Test", arch="x86_64", cores=8, memory=2**33, mips=3538, gflops=144.5, probe=2e-4)


@pytest.fixture
def measurements(tmp_path, monkeypatch):
    made = []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(calibration, "measure_host", lambda elsewhere: made.append(HOST) or HOST)
    return made


def device(tmp_path, **keys):
    return with_slowdowns(Run(tmp_path, **keys).plan, print).conditions["stressed"].sites["device"].hardware


@pytest.mark.parametrize(("application", "slowdown"), [("other", 2), ("vision", 10), ("chat", 10)])
def test_the_application_chooses_the_factor(tmp_path, measurements, application, slowdown):
    hardware = device(tmp_path, profile="pi 4", application=application)
    assert (hardware.slowdown, hardware.calibration.general, hardware.calibration.inference) == (
        slowdown,
        2,
        10,
    )


def test_a_faster_device_is_not_paced(tmp_path, measurements):
    hardware = device(
        tmp_path, sites={"device": {"hardware": {"speed": {"mips": 7076}}}}, application="vision"
    )
    assert (hardware.slowdown, hardware.calibration.factor) == (1, 0.5)


@pytest.mark.parametrize(
    ("hardware", "notes"),
    [
        ("pi 4", ["estimated_speed"]),
        ({"speed": {"mips": 7076}}, ["slower_host"]),
        ({"preset": "pi 4", "slowdown": 3}, []),
    ],
)
def test_a_calibrated_speed_is_marked_as_an_estimate(tmp_path, measurements, hardware, notes):
    calibrated = device(tmp_path, sites={"device": {"hardware": hardware}})
    assert [kind for kind, _ in shortfalls("device", calibrated, cores=4)] == notes


def test_a_slowdown_that_is_given_needs_no_measuring(tmp_path, measurements):
    hardware = device(tmp_path, sites={"device": {"hardware": {"preset": "pi 4", "slowdown": 3}}})
    assert (hardware.slowdown, hardware.calibration, measurements) == (3, None, [])


def test_it_measures_again_only_when_the_kept_figures_are_old_or_damaged(measurements):
    assert (host_speed(print), host_speed(print), len(measurements)) == (HOST, HOST, 1)
    cache_path().write_text("{")
    assert (host_speed(print), len(measurements)) == (HOST, 2)
    os.utime(cache_path(), (0, 0))
    assert (host_speed(print), len(measurements)) == (HOST, 3)


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path, measurements):
    (tmp_path / "cache").touch()
    said = []
    assert host_speed(said.append) == HOST
    assert "each run will measure again" in said[-1]


def test_a_measured_device_can_be_named_by_a_scenario(tmp_path, measurements):
    board = HOST.model_copy(update={"arch": "armv7l", "cores": 4, "memory": 2**29, "mips": 884.5})
    saved = preset_of(board, "kiosk").model_dump_json(indent=2).replace("\n", "\r\n")
    (tmp_path / "my kiosk.json").write_text(saved, encoding="utf-8-sig")
    for keys in ({"sites": {"device": {"hardware": "my kiosk.json"}}}, {"profile": "my kiosk.json"}):
        hardware = device(tmp_path, **keys)
        assert (hardware.slowdown, hardware.cores, hardware.memory, hardware.arch) == (4, 4, 2**29, "armv7")


def test_the_command_measures_keeps_and_saves(tmp_path):
    out, environment = tmp_path / "this.json", os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    done = command("calibrate", "--json", "--out", out, env=environment)
    printed = json.loads(done.stdout[done.stdout.index("{") :])
    assert printed["slowdowns"]["pi 4"]["general"] == pytest.approx(printed["host"]["mips"] / 1769, rel=0.01)
    assert json.loads(out.read_text())["hardware"]["speed"]["gflops"] == printed["host"]["gflops"]
    assert len(list(tmp_path.glob("testbed/speed-*.json"))) == 1
    again = command("calibrate", "--out", out, env=environment)
    assert (again.returncode, "already exists" in again.stdout) == (2, True)
