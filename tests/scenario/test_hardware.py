import pytest
import yaml

from testbed.errors import InputError
from testbed.scenario.resolve import load_plan

MB = 2**20


def resolved(tmp_path, hardware, **keys):
    scenario = {"services": {"app": {"image": "app"}}, "load": {"url": "http://app:8000/", "rate": "1/s"}}
    scenario |= {"duration": "10s", "sites": {"device": {"hardware": hardware}}} | keys
    (tmp_path / "scenario.yaml").write_text(yaml.safe_dump(scenario))
    return load_plan(tmp_path / "scenario.yaml").conditions["stressed"].sites["device"].hardware


@pytest.mark.parametrize(
    ("hardware", "budget"),
    [
        ({"memory": "200MB"}, 200),
        ("pi 4", 2048 - 150),
        ("pi zero 2", 384),
        ({"preset": "pi 4", "memory": "200MB"}, 150),
        ({"preset": "pi 4", "reserved": 0}, 2048),
        ({"preset": "host", "memory": "1GB", "reserved": "24MB"}, 1000),
    ],
)
def test_a_real_device_keeps_memory_for_its_os(tmp_path, hardware, budget):
    assert resolved(tmp_path, hardware).budget == budget * MB


@pytest.mark.parametrize("phrase", ["armv7", "32-bit ARM", "ARM 32 bit", "Pi 4 (32-bit)", "pi 4, armhf"])
def test_phrases_for_32_bit_arm(tmp_path, phrase):
    hardware = resolved(tmp_path, phrase)
    assert (hardware.preset, hardware.arch, hardware.is_arm) == ("pi-4", "armv7", True)


def test_host_leaves_nothing_of_the_profiles_device(tmp_path):
    hardware = resolved(tmp_path, "host", profile="3G, pi 4")
    assert (hardware.memory, hardware.cores, hardware.speed, hardware.arch) == (None,) * 4


def test_power_and_battery_are_watts_and_joules(tmp_path):
    hardware = resolved(tmp_path, {"power": {"idle": "500 mW", "core": "1W"}, "battery": "10000mAh"})
    assert (hardware.power.idle, hardware.power.core, hardware.battery) == (0.5, 1, pytest.approx(37 * 3600))


@pytest.mark.parametrize(
    ("hardware", "message"),
    [
        ({"memory": "100MB", "reserved": "100MB"}, "leaves the services less than 8 MB"),
        ({"reserved": "100MB"}, "needs memory"),
        ({"battery": 5000}, "needs a unit"),
        ({"preset": "jetson nano", "battery": "37Wh"}, "battery needs the device's watts"),
        ({"preset": "mini pc", "cpu": "cortex-a72"}, "needs an arm64 preset"),
        ({"preset": "pi 4", "arch": "armv7", "cpu": "cortex-a72"}, "needs an arm64 preset"),
        ("host, pi 4", "both this host and another device"),
        ("mini pc, armv7", "is not armv7"),
        ("absent.json", "No such file"),
        ("empty.json", "no hardware preset: hardware Field required"),
    ],
)
def test_mistakes_are_named(tmp_path, hardware, message):
    (tmp_path / "empty.json").write_text("{}")
    with pytest.raises(InputError, match=message):
        resolved(tmp_path, hardware)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "needs cpu, memory, disk or slowdown"),
        ({"memory": "120%"}, "more than all"),
        ({"memory": 50}, "needs a unit"),
        ({"memory": "1B"}, "too little"),
        ({"slowdown": 0.5}, "slowdown"),
    ],
)
def test_mistakes_in_pressure_are_named(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        resolved(tmp_path, "pi 4", timeline=[{"at": "1s", "fault": "pressure"} | keys])
