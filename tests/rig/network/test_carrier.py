"""What the network behind a link does with made-up packets, at made-up times."""

import struct

import pytest

from testbed.rig.network.carrier import CarrierState
from testbed.rig.network.link_state import link_state
from testbed.rig.network.packets import ACK, FIN, RST, SYN, TCP, UDP, TcpSegment, checksum
from testbed.wire.links import CapSettings, CarrierSettings, ShaperSettings
from tests.support.wires import link_condition

UP, DOWN = True, False
NEAR, FAR = bytes([10, 200, 0, 2]), bytes([10, 200, 1, 2])


class Link:
    def __init__(self, **settings):
        self.spent_at, self.answers = [], []
        self.state = CarrierState(self.spent_at.append)
        self.change(0, **settings)

    def change(self, now, **settings):
        self.state.change(CarrierSettings(**settings), now)

    def send(self, now, upward, flags=ACK, data=b"", port=5000, to=80, protocol=TCP, sequence=1):
        """Why it was dropped, or None."""
        ports, addresses = ((port, to), NEAR + FAR) if upward else ((to, port), FAR + NEAR)
        rest = struct.pack("!IIBB6x", sequence, 1, 0x50, flags) if protocol == TCP else bytes(4)
        packet = b"\x45" + bytes(8) + bytes([protocol, 0, 0]) + addresses + struct.pack("!HH", *ports) + rest
        reason = self.state.refusal(packet + data, upward, now, self.answers.append)
        self.state.settle(now)
        return reason

    def count(self, name, now=0):
        return self.state.counters(now).get(name, 0)


def test_a_silent_connection_is_forgotten_for_good_and_a_kept_alive_one_is_not():
    link = Link(nat_idle=2)
    link.send(0, UP, SYN, port=1)
    link.send(0, UP, SYN, port=2)
    assert [link.send(now, UP, port=2) for now in (1.5, 3, 4.5)] == [None] * 3
    assert link.send(4.5, DOWN, port=1) == "nat"
    link.change(5)
    assert [link.send(99, way, port=port) for way in (UP, DOWN) for port in (1, 2)] == ["nat", None] * 2
    assert link.count("forgotten_connections", 99) == 1
    assert [link.send(99, UP, SYN, port=1), link.send(99, DOWN, SYN | ACK, port=1)] == [None, None]


def test_silence_counts_from_before_the_limit_was_set_and_up_to_when_it_was_lifted():
    link = Link()
    link.send(0, UP, SYN)
    link.change(1.5, nat_idle=2)
    link.change(2.5)
    assert link.send(2.6, UP) == "nat"


@pytest.mark.parametrize("closing", [[(UP, FIN | ACK), (DOWN, FIN | ACK)], [(DOWN, RST)]])
def test_a_closed_connection_is_not_counted_and_its_last_packets_cross(closing):
    link = Link(nat_idle=2)
    for upward, flags in [(UP, SYN), *closing]:
        link.send(0, upward, flags)
    assert (link.send(9, UP), link.count("forgotten_connections", 9)) == (None, 0)


def test_only_the_side_that_began_a_udp_flow_can_open_it_again():
    link = Link(nat_idle=2)
    ways = [(0, UP), (3, DOWN), (3, UP), (3, DOWN)]
    assert [link.send(*way, protocol=UDP) for way in ways] == [None, "nat", None, None]


def test_a_new_address_ends_the_connections_from_before_it_once():
    link = Link()
    link.send(0, UP, SYN, port=1)
    link.change(1, address_changes=(7,))
    link.send(1, UP, SYN, port=2)
    link.change(2, address_changes=(7,), largest_packet=600)
    link.change(3)
    assert [link.send(4, DOWN, port=port) for port in (1, 2)] == ["nat", None]


def test_a_black_hole_takes_only_what_is_larger():
    link = Link(largest_packet=1280)
    assert [link.send(0, DOWN, data=bytes(size - 40)) for size in (1280, 1281)] == [None, "mtu"]
    assert link.count("oversize_packets") == 1


def test_a_cap_counts_both_ways_from_when_it_is_set_and_is_not_renewed_by_other_changes():
    link, cap = Link(), CapSettings(3, 250, None, 16)
    link.send(0, UP, data=bytes(1000))
    link.change(1, caps=(cap,))
    assert [link.send(n, n % 2 == 0, data=bytes(60)) for n in range(1, 5)] == [None] * 3 + ["data_cap"]
    link.change(5)
    assert link.send(5, UP) is None
    link.change(6, caps=(cap,))
    assert (link.send(6, UP), link.spent_at, link.count("packets_over_cap")) == ("data_cap", [3], 2)


@pytest.mark.parametrize(("own", "rate"), [(None, 64e3), (1e6, 64e3), (20e3, 20e3)])
def test_a_spent_cap_slows_a_link_and_never_hastens_it(own, rate):
    link = Link(caps=(CapSettings(None, 0, 64e3, 16),))
    assert (link.send(0, UP), link.state.capped(ShaperSettings(rate=own)).rate) == (None, rate)


def portal(**keys):
    condition = link_condition({}, [{"fault": "portal"} | keys])
    return Link(portal=link_state(condition.links["uplink"].shape, condition.faults, {}).carrier.portal)


def asked(link, request):
    link.send(0, UP, SYN, sequence=0)
    link.answers.clear()
    link.send(0, UP, data=request)
    for packet in link.answers:
        assert checksum(packet[12:20] + struct.pack("!HH", TCP, len(packet) - 20) + packet[20:]) == b"\0\0"
    return [TcpSegment.read(packet[20:]) for packet in link.answers]


def test_a_portal_redirects_to_its_page_and_serves_that():
    link = portal(
        body="Sign in. " * 500, headers={"location": "http://wifi.example/in?x=1", "X-Venue": "inn"}
    )
    redirect, page, head = (
        b"".join(segment.data for segment in asked(link, line + b" HTTP/1.1\r\n\r\n"))
        for line in (b"POST /v1/chat", b"GET /in?x=1", b"HEAD /in")
    )
    assert redirect.startswith(b"HTTP/1.1 302 Found\r\n")
    assert redirect.count(b"Location") == redirect.count(b"\r\nLocation: http://wifi.example/in?x=1\r\n") == 1
    assert page == head + b"Sign in. " * 500
    assert head.startswith(b"HTTP/1.1 200 OK\r\nContent-Type: text/html") and b"X-Venue: inn" in head
    assert link.count("calls") == 3


def test_a_portal_resets_tls_and_older_connections_and_lets_only_lookups_through():
    link = portal()
    assert [segment.flags for segment in asked(link, b"\x16\x03\x01")] == [RST]
    link.send(0, UP, data=b"GET / HTTP/1.1\r\n\r\n", port=9)
    assert TcpSegment.read(link.answers[-1][20:]).flags == RST
    assert [link.send(0, UP, protocol=UDP, to=port) for port in (53, 123)] == [None, "portal"]
    assert (link.send(0, DOWN), link.count("refused_connections")) == ("portal", 1)
