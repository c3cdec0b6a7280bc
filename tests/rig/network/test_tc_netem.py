"""What is sent to netem, checked on any kernel against the layout in linux/pkt_sched.h."""

import struct

from pyroute2.netlink.rtnl.tcmsg import tcmsg

from testbed.rig.network.tc_netem import CERTAIN, Netem, read_netem, set_netem
from testbed.rig.network.tc_stages import stages_of
from testbed.wire.links import ShaperSettings


class Mirror:
    """A netlink socket that reports the last queue that it was sent."""

    def __init__(self):
        tcmsg()  # As in the rig, pyroute2's own message has been used by now.

    def nlm_request_batch(self, messages):
        messages[0].encode()
        self.sent = bytes(messages[0].data)

    def get_qdiscs(self):
        queue = tcmsg(self.sent)
        queue.decode()
        return [queue]


def test_a_zero_is_sent_and_the_rate_counts_ip_bytes():
    set_netem(route := Mirror(), 3, Netem(rate=200_000))
    assert struct.pack("HHII", 12, 4, 0, 0) in route.sent
    assert struct.pack("HHIi", 20, 6, 200_000, -14) in route.sent


def test_each_stage_reads_back_as_it_was_set():
    shaper = ShaperSettings(
        rate=8e5, delay=30, jitter=0.01, loss=0.2, burst=4, corrupt=0.5, duplicate=1, queue=7
    )
    entry, bottleneck, path = stages = stages_of(shaper)
    assert (entry.bursts, entry.duplicate) == ((2**28, 2**30), CERTAIN)
    assert (bottleneck.rate, bottleneck.limit, path.delay, path.jitter) == (100_000, 7, 30 * 10**9, 10**7)
    for netem in stages:
        set_netem(route := Mirror(), 3, netem)
        assert read_netem(route, 3) == netem
