"""What both engines must do, on real namespaces.

A busy host can make a packet late but never early, so these bound times from below and count packets.
The benchmarks measure how close the times are.
"""

import hashlib
import math
import os
import socket
from itertools import groupby
from statistics import fmean

import pytest

from tests.support.flows import Datagrams, Downloads, serve
from tests.support.runs import needs_root
from tests.support.wires import Wire, has_netem

pytestmark = needs_root
needs_netem = pytest.mark.skipif(not has_netem(), reason="this kernel has no netem; `make test-vm` has one")
CLOCKS_DIFFER = 0.001
_IP_MTU = 14


@pytest.fixture(params=["packet", pytest.param("tc", marks=needs_netem)])
def wire(request):
    made = []

    def make(*timeline, **link):
        made.append(Wire(link | {"engine": request.param}, timeline))
        return made[-1]

    yield make
    for each in made:
        each.close()


def numbers(arrivals):
    return [arrival.number for arrival in arrivals]


def is_likely(count, trials, chance):
    """Within five standard deviations, which chance alone leaves once in a million runs."""
    return abs(count - trials * chance) <= 5 * math.sqrt(trials * chance * (1 - chance))


def test_each_direction_has_its_rate_and_half_the_round_trip(wire):
    link = wire(down="800kbit", up="200kbit", rtt="100ms", queue="50 packets")
    for direction, rate in (("up", 200e3), ("down", 800e3)):
        arrivals = Datagrams(link, direction).cross(20, size=1000)
        assert numbers(arrivals) == list(range(20))
        for arrival in arrivals:
            due = arrivals[0].sent + 0.05 + (arrival.number + 1) * 8000 / rate
            assert due - CLOCKS_DIFFER <= arrival.arrived < due + 0.5
        shaper = link.sample()[direction]
        assert (shaper["offered_bytes"], shaper["delivered_bytes"], shaper["capacity"]) == (
            20_000,
            20_000,
            rate,
        )


def test_a_full_queue_drops_its_tail_and_packets_on_their_way_take_no_room(wire):
    link = wire(
        {"fault": "link", "up": "1Gbit", "queue": "30 packets"}, up="24kbit", rtt="1s", queue="2 packets"
    )
    flow = Datagrams(link)
    assert numbers(flow.cross(10, size=1500)) == [0, 1]
    assert link.sample()["up"]["dropped"] == {"queue": 8}
    with link.fault(0):
        for _ in range(4):
            flow.send(15)
            link.sample()  # The link has taken these in by the time that it answers twice.
            link.sample()
        assert len(flow.settled()) == 60


def test_jitter_varies_the_delay_and_keeps_the_order(wire):
    arrivals = Datagrams(wire(rtt="100ms", jitter="30ms")).cross(200, spacing=0.003)
    delays = [arrival.delay for arrival in arrivals]
    assert numbers(arrivals) == list(range(200))
    assert min(delays) >= 0.02 - CLOCKS_DIFFER
    assert max(delays) > 0.07


def test_loss_is_binomial_and_counted(wire):
    link = wire(loss="10%")
    for direction in ("up", "down"):
        lost = 3000 - len(Datagrams(link, direction).cross(3000))
        assert is_likely(lost, 3000, 0.1)
        assert link.sample()[direction]["dropped"] == {"loss": lost}


def test_burst_loss_comes_in_runs(wire):
    arrived = set(numbers(Datagrams(wire(loss="20%", burst=5)).cross(8000)))
    runs = [len(list(run)) for kept, run in groupby(range(8000), arrived.__contains__) if not kept]
    assert sum(runs) / 8000 == pytest.approx(0.2, abs=0.06)
    assert fmean(runs) == pytest.approx(5, abs=1.3)


def test_duplicates_arrive_twice_and_corrupted_packets_fail_their_checksum(wire):
    link = wire({"fault": "link", "duplicate": "20%"}, {"fault": "link", "corrupt": "20%"})
    flow = Datagrams(link)
    with link.fault(0):
        arrivals = flow.cross(1000)
    assert set(numbers(arrivals)) == set(range(1000))
    assert is_likely(len(arrivals) - 1000, 1000, 0.2)
    with link.fault(1):
        assert is_likely(1000 - len(flow.cross(1000, size=1400)), 1000, 0.2)


def test_tcp_crosses_a_damaging_link_intact_in_packets_of_the_mtu(wire):
    link = wire(rtt="4ms", loss="1%", corrupt="1%", duplicate="1%", mtu=1000)
    content = os.urandom(300_000)
    client = link.socket(link.near)
    client.connect(serve(link, lambda connection: connection.sendall(content)))
    with client.makefile("rb") as reply:
        assert hashlib.file_digest(reply, "sha256").digest() == hashlib.sha256(content).digest()
    assert link.sample()["down"]["offered_packets"] > 300
    assert link.sample()["overrun"] == 0


def test_a_handshake_takes_a_round_trip_and_flows_share_the_rate(wire):
    downloads = Downloads(wire(down="2Mbit", rtt="60ms", queue="200 packets"))
    connected, finished = downloads.get(500)
    assert connected >= 0.06 and finished >= 0.12
    assert downloads.together(4, 40_000) < 2e6


@pytest.mark.parametrize(("link", "algorithm"), [({}, b"cubic"), ({"congestion": "reno"}, b"reno")])
def test_both_ends_use_the_links_congestion_control_whatever_the_hosts_is(wire, link, algorithm):
    def in_use(connection):
        return connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, 16).rstrip(b"\0")

    link = wire(**link)
    client = link.socket(link.near)
    client.connect(serve(link, lambda connection: connection.sendall(in_use(connection))))
    assert (in_use(client), client.recv(16)) == (algorithm, algorithm)


def test_an_outage_drops_one_way_or_both(wire):
    link = wire({"fault": "outage", "direction": "down"}, {"fault": "outage"})
    up, down = Datagrams(link, "up"), Datagrams(link, "down")
    with link.fault(0):
        assert (len(up.cross(10)), len(down.cross(10))) == (10, 0)
        assert (link.sample()["up"]["capacity"], link.sample()["down"]["capacity"]) == (None, 0)
    with link.fault(1):
        assert (len(up.cross(10)), len(down.cross(10))) == (0, 0)
    assert (len(up.cross(10)), len(down.cross(10))) == (10, 10)
    assert [link.sample()[way]["dropped"] for way in ("up", "down")] == [{"outage": 10}, {"outage": 20}]


def test_a_change_keeps_what_is_queued_in_order(wire):
    link = wire({"fault": "link", "up": "10Mbit", "rtt": "0s"}, up="80kbit", rtt="200ms")
    flow = Datagrams(link)
    flow.send(10, size=1000)
    with link.fault(0):
        assert numbers(flow.cross(3)) == [*range(10), *range(3)]


def test_each_field_is_restored_after_a_fault(wire):
    changes = [
        {"down": "1kbit", "up": "1kbit", "queue": "1 packet", "rtt": "20s", "jitter": "2s"},
        {"loss": "50%", "corrupt": "50%", "duplicate": "50%"},
        {"loss": "50%", "burst": 10},
        {"profile": "offline"},
    ]
    link = wire(*({"fault": "link"} | change for change in changes))
    flows = [Datagrams(link, "up"), Datagrams(link, "down")]
    for number in range(len(changes)):
        with link.fault(number):
            pass
        for flow in flows:
            arrivals = flow.cross(100, size=1500)
            assert numbers(arrivals) == list(range(100))
            assert max(arrival.delay for arrival in arrivals) < 1


def test_hosts_learn_a_smaller_mtu_and_forget_it_after_the_fault(wire):
    link = wire({"fault": "link", "mtu": 600})

    def path_mtu():
        flow = Datagrams(link)
        flow.cross(1, size=1500)
        probe = link.socket(link.near, socket.SOCK_DGRAM)
        probe.connect(flow.receiver.getsockname())
        return probe.getsockopt(socket.IPPROTO_IP, _IP_MTU)

    with link.fault(0):
        assert path_mtu() == 600
    assert path_mtu() == 1500


@pytest.mark.parametrize("ending", [(0, 1), (1, 0)])
def test_two_overlapping_faults_leave_the_link_as_it_was(wire, ending):
    link = wire({"fault": "link", "rtt": "1200ms", "duplicate": "100%"}, {"fault": "outage"}, rtt="40ms")
    flow = Datagrams(link)
    link.switch(0, True)
    link.switch(1, True)
    assert not flow.cross(5)
    link.switch(ending[0], False)
    flow.send(5)
    if ending[0] == 1:
        link.control.wait_for(lambda: link.sample()["up"]["delivered_packets"] == 10, 30)
    delays = [arrival.delay for arrival in flow.settled()]
    assert len(delays) == (10 if ending[0] == 1 else 0)
    assert all(delay >= 0.6 - CLOCKS_DIFFER for delay in delays)
    link.switch(ending[1], False)
    arrivals = flow.cross(5)
    assert numbers(arrivals) == list(range(5))
    assert all(0.02 - CLOCKS_DIFFER <= arrival.delay < 0.6 for arrival in arrivals)
