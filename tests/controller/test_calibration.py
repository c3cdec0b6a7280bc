import json
import os

import pytest

from testbed.controller import calibration
from testbed.controller.calibration import cache_path, host_speed
from testbed.controller.host_preset import preset_of
from testbed.controller.speed import with_slowdowns
from testbed.spec.board import RUNTIMES, slowdown, speedup
from testbed.spec.work import Code
from tests.support.histories import Run
from tests.support.hosts import HOST
from tests.support.runs import command


@pytest.fixture
def measurements(tmp_path, monkeypatch):
    made = []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(calibration, "measure_host", lambda elsewhere: made.append(HOST) or HOST)
    return made


def device(tmp_path, **keys):
    return with_slowdowns(Run(tmp_path, **keys).plan, print).conditions["stressed"].sites["device"].hardware


@pytest.mark.parametrize("application", ["other", "chat"])
def test_no_application_makes_general_code_as_slow_as_inference(tmp_path, measurements, application):
    hardware = device(tmp_path, profile="pi 4", application=application)
    ratios = hardware.calibration.ratios
    assert (hardware.slowdown, slowdown(Code.GENERAL, None, ratios), slowdown(Code.UNSEEN, None, ratios)) == (
        2,
        2,
        10,
    )


def test_a_faster_device_is_not_paced(tmp_path, measurements):
    hardware = device(tmp_path, sites={"device": {"hardware": {"speed": {"mips": 7076}}}})
    assert (hardware.slowdown, hardware.calibration.general, hardware.calibration.inference) == (1, 0.5, None)


def test_only_a_runtime_that_uses_16_bit_floats_gains_from_them(tmp_path, measurements):
    def gain(board):
        ratios = device(tmp_path, profile=board).calibration.ratios
        return slowdown(Code.FLOAT_512, None, ratios) / slowdown(Code.FLOAT_512, "ncnn", ratios)

    assert gain("pi 4") == pytest.approx(1 / RUNTIMES["ncnn"].factor)
    assert gain("pi 5") == pytest.approx(2 * gain("pi 4"))


def test_code_that_is_slow_on_this_host_is_slowed_less(tmp_path, measurements):
    ratios = device(tmp_path, profile="pi 4").calibration.ratios
    assert slowdown(Code.FLOAT_128, None, ratios) == pytest.approx(
        0.3 * slowdown(Code.FLOAT_512, None, ratios)
    )


def test_four_cores_give_four_times_one_only_to_general_code():
    rates = [speedup(code, 4, scaling=1.7) for code in (Code.GENERAL, Code.FLOAT_256, Code.COPYING)]
    assert (rates, speedup(Code.FLOAT_256, 0.5, 1.7)) == (pytest.approx([4, 1.7, 1]), 0.5)


def test_a_file_that_has_only_two_speeds_still_makes_a_board(tmp_path, measurements):
    (tmp_path / "old.json").write_text('{"hardware": {"cores": 4, "speed": {"mips": 1769, "gflops": 14.45}}}')
    ratios = device(tmp_path, profile="old.json").calibration.ratios
    assert all(0 < slowdown(code, None, ratios) < 30 for code in Code if code is not Code.WAITING)


def test_a_measured_board_gets_the_precisions_that_its_cores_have():
    plain, modern = (
        preset_of(HOST.model_copy(update={"flags": flags}), "kiosk").hardware.speed
        for flags in (["asimd"], ["asimd", "asimdhp", "asimddp"])
    )
    assert (plain.gflops_fp16, modern.gflops_fp16, plain.bandwidth) == (None, 2 * HOST.gflops, HOST.bandwidth)
    assert plain.gflops < plain.gops_int8 < modern.gops_int8 and 1 < plain.scaling < 4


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
