import pytest

from testbed.controller.trace_files import read_traces
from testbed.rig.network.link_state import link_state
from tests.support.wires import link_condition


def state(link, *faults):
    condition = link_condition(link, faults)
    return link_state(condition.links["uplink"].shape, condition.faults, read_traces(condition))


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("time_s,down_kbps,up_kbps,rtt_ms\n0,1200,600,500\n1,1200,600,500\n")
    return str(path)


@pytest.mark.parametrize(
    ("link", "packets"),
    [
        ({"profile": "3G"}, 40),
        ({"profile": "2G rural"}, 16),
        ({"profile": "3G", "queue": "3s"}, 400),
        ({"profile": "3G", "queue": "7 packets"}, 7),
        ({"profile": "3G", "queue": "30kB", "mtu": 1024}, 30),
        ({"queue": "150kB"}, 102),
        ({"down": "120Mbit"}, 400),
    ],
)
def test_the_queue_holds_a_round_trip_unless_told(link, packets):
    assert state(link).down.queue == packets


def test_the_later_fault_sets_a_field_and_the_harshest_outage_holds():
    both = state(
        {"profile": "3G"},
        {"fault": "link", "rtt": "4s", "at": "2s"},
        {"fault": "link", "rtt": "2s", "loss": "5%"},
        {"fault": "outage", "mode": "hold"},
        {"fault": "outage", "direction": "up"},
    )
    assert (both.up.delay, both.up.loss, both.up.rate) == (2, 0.05, 768e3)
    assert (both.up.outage, both.down.outage) == ("drop", "hold")


def test_a_fault_with_a_profile_replaces_the_whole_shape(log):
    assert state({"trace": log, "loss": "9%"}, {"fault": "link", "profile": "3G"}) == state({"profile": "3G"})


def test_a_traces_round_trips_time_both_directions_and_size_the_queue(log):
    one_way = state({"trace": {"down": log}, "up": "1Mbit"})
    assert one_way.up.delay_trace == one_way.down.delay_trace == one_way.down.trace is not None
    assert (one_way.up.trace, one_way.down.queue) == (None, 50)


def test_a_fault_that_sets_the_rates_leaves_the_traces_round_trips(log):
    slowed = state({"trace": log}, {"fault": "link", "down": "50kbit", "up": "50kbit"})
    assert (slowed.down.trace, slowed.down.rate) == (None, 50e3)
    assert slowed.down.delay_trace is not None


def test_a_round_trip_that_is_written_out_replaces_the_traces(log):
    for shaper in (
        state({"trace": log, "rtt": "2s"}).down,
        state({"trace": log}, {"fault": "link", "rtt": "2s"}).down,
    ):
        assert (shaper.delay, shaper.delay_trace) == (1, None)
        assert shaper.trace is not None
