import pytest

from testbed.spec.hardware import Calibration
from tests.support.histories import BLACKOUT, Run, kinds, traffic, usage

MB = 2**20


def samples(**rates):
    """Counters that grow by these amounts a second, and gauges given as functions of the time."""
    return [
        usage(at) | {name: rate(at) if callable(rate) else rate * at for name, rate in rates.items()}
        for at in range(61)
    ]


def stressed(run, *extra):
    return run.play(extra=[event for events in extra for event in events]).score().conditions["stressed"]


def test_energy_adds_idle_power_slowed_cpu_time_and_the_radio(tmp_path):
    keys = {"sites": {"device": {"hardware": {"preset": "pi 4", "battery": "30Wh"}}}, "timeline": [BLACKOUT]}
    run = Run(tmp_path, links={"uplink": {"radio": "3g"}}, **keys)
    radio = [traffic(at, radio={"waking": 0, "active": at / 2, "low": at / 2, "idle": 0}) for at in range(61)]
    condition = stressed(run, samples(cpu=0.1), radio)
    watts = 1.6 + 0.1 * 4 * 0.85 + (1.3 + 0.3) / 2
    assert condition.metrics["energy_per_request"] == pytest.approx(watts / 2)
    assert condition.during["blackout"].metrics["energy_per_request"] == pytest.approx(watts / 2)
    site = condition.sites["device"]
    assert (site.energy.watts, site.energy.battery_hours) == pytest.approx((watts, 30 / watts))
    assert site.methods["energy"].startswith("an estimate") and "about 10.9 h" in site.methods["energy"]


def test_lte_also_pays_for_each_bit(tmp_path):
    run = Run(tmp_path, profile="pi 4", links={"uplink": {"radio": "lte"}})
    radio = [traffic(at, size=125_000 * at, radio={"active": at}) for at in range(61)]
    assert stressed(run, radio).sites["device"].energy.radio_watts == pytest.approx(1.09 + 0.43839 + 0.05197)


def test_energy_is_absent_where_no_power_is_sourced(tmp_path):
    condition = stressed(Run(tmp_path, profile="jetson nano"), samples(cpu=0.1))
    assert (condition.metrics["energy_per_request"], condition.sites["device"].energy) == (None, None)
    assert "source" in condition.unmeasured["energy_per_request"]


@pytest.mark.parametrize(
    ("busy", "achieved", "words"),
    [(0.4, 4, "it achieved 4"), (0.25, 2.5, "each short job"), (0.001, None, "too little work")],
)
def test_the_achieved_slowdown_is_reported(tmp_path, busy, achieved, words):
    events = samples(cpu=0.1, busy=busy, slowdown=lambda at: 4)
    site = stressed(Run(tmp_path, profile="pi 4"), events).sites["device"]
    assert (site.achieved_slowdown, words in site.methods["speed"]) == (achieved, True)


def test_a_hot_chip_is_left_out_of_the_achieved_slowdown(tmp_path):
    events = samples(
        cpu=0.1, busy=lambda at: 0.4 * (at + max(0, at - 30)), slowdown=lambda at: 4 + 4 * (at >= 30)
    )
    assert stressed(Run(tmp_path, profile="pi 4"), events).sites["device"].achieved_slowdown == 4


@pytest.mark.parametrize(
    ("probe", "said", "doubts"), [(1.1, False, []), (1.6, True, []), (0.4, True, ["host_drifted"])]
)
def test_drift_counts_against_a_saved_run_that_one_factor_paced(tmp_path, probe, said, doubts):
    run = Run(tmp_path, profile="pi 4")
    sites, calibration = run.plan.conditions["stressed"].sites, Calibration(general=2, inference=10, probe=1)
    hardware = sites["device"].hardware.model_copy(update={"calibration": calibration})
    sites["device"] = sites["device"].model_copy(update={"hardware": hardware})
    result = run.play(extra=samples(probe=lambda at: probe)).score()
    site = result.conditions["stressed"].sites["device"]
    assert (site.host_speed, site.slowdown_range) == (round(1 / probe, 2), (2, 10))
    assert ("of its calibrated speed" in site.methods["speed"], kinds(result.doubts)) == (said, doubts)


@pytest.mark.parametrize(
    ("reread", "found"), [(10 * MB, ["thrashing"]), (MB / 10, []), (lambda at: 300 * MB * (at > 5), [])]
)
def test_only_sustained_rereading_is_thrashing(tmp_path, reread, found):
    result = Run(tmp_path, profile="200 MB").play(extra=samples(reread=reread)).score()
    assert kinds(result.findings) == found
