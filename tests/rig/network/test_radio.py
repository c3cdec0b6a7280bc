import pytest

from testbed.rig.network.link_state import link_state
from testbed.rig.network.radio import Radio
from testbed.rig.network.shaper import Shaper
from testbed.wire.links import ShaperSettings
from tests.support.wires import link_condition


def shapers(kind, **fields):
    radio = Radio(link_state(link_condition({"radio": kind}).links["uplink"].shape, [], {}).radio, 0)
    pair = Shaper("up"), Shaper("down")
    for shaper in pair:
        shaper.radio = radio
        shaper.change(ShaperSettings(**fields), 0)
    return pair


def wait(shaper, now, size=1000):
    shaper.offer(bytes(size), now)
    while not shaper.deliver(arrival := shaper.next_event()):
        pass
    return arrival - now


def test_3g_wakes_slowly_from_idle_and_less_slowly_from_its_shared_channel():
    up, down = shapers("3g")
    assert wait(up, 0) == 2
    assert wait(down, 5) == 0
    assert wait(up, 10, size=100) == 0
    assert wait(up, 11) == 1.5
    assert wait(down, 30, size=100) == 2
    assert up.radio.seconds(50) == pytest.approx({"waking": 5.5, "active": 15, "low": 22, "idle": 7.5})


def test_lte_sleeps_after_its_tail():
    up, _ = shapers("lte")
    assert [wait(up, now) for now in (0, 10, 21)] == pytest.approx([0.26, 0, 0.26])


def test_a_packet_that_comes_while_the_radio_wakes_waits_only_for_the_rest():
    up, down = shapers({"kind": "lte", "wake": "1s"})
    up.offer(bytes(100), 0)
    assert wait(down, 0.4) == pytest.approx(0.6)


def test_a_slowly_draining_queue_keeps_the_radio_awake():
    up, down = shapers("3g", rate=8000)
    for _ in range(20):
        up.offer(bytes(1000), 0)
    assert len(up.deliver(22)) == 20
    assert wait(down, 23) == 1


def test_packets_held_until_the_radio_slept_wake_it_again():
    up, _ = shapers("3g", outage="hold")
    up.offer(bytes(100), 0)
    up.change(ShaperSettings(), 60)
    assert up.next_event() == 62
