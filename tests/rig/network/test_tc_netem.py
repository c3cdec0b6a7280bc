"""What is sent to netem, checked on any kernel against pyroute2's parser and linux/pkt_sched.h."""

import errno
import struct

import pytest
from pyroute2.netlink.rtnl import TC_H_ROOT
from pyroute2.netlink.rtnl.tcmsg import tcmsg

from testbed.rig.network.tc_netem import CERTAIN, Netem, read_queues, set_netem
from testbed.rig.network.tc_stages import stages_of
from testbed.wire.links import ShaperSettings
from tests.support.netem import FakeNetlink


def test_a_zero_is_sent_and_the_rate_counts_ip_bytes():
    set_netem(netlink := FakeNetlink(), 3, Netem(rate=200_000, limit=7, loss=5, duplicate=6))
    assert struct.pack("HHII", 12, 4, 0, 0) in netlink.queues[3]
    assert struct.pack("HHIi", 20, 6, 200_000, -14) in netlink.queues[3]
    message = tcmsg(netlink.queues[3])
    message.decode()
    assert (message["index"], message["parent"], message.get_attr("TCA_KIND")) == (3, TC_H_ROOT, "netem")
    assert [message.get_attr("TCA_OPTIONS")[key] for key in ("limit", "loss", "duplicate")] == [7, 5, 6]


def test_each_stage_reads_back_as_it_was_set():
    shaper = ShaperSettings(
        rate=8e5, delay=30, jitter=0.01, loss=0.2, burst=4, corrupt=0.5, duplicate=1, queue=7
    )
    entry, bottleneck, path = stages = stages_of(shaper)
    assert (entry.bursts, entry.duplicate) == ((2**28, 2**30), CERTAIN)
    assert (bottleneck.rate, bottleneck.limit, path.delay, path.jitter) == (100_000, 7, 30 * 10**9, 10**7)
    netlink = FakeNetlink()
    netlink.drops = 9
    for index, netem in enumerate(stages):
        set_netem(netlink, index, netem)
    assert read_queues(netlink) == {index: (netem, 9) for index, netem in enumerate(stages)}


def test_a_refusal_is_raised():
    netlink = FakeNetlink()
    netlink.error = errno.ENOENT
    with pytest.raises(FileNotFoundError):
        set_netem(netlink, 3, Netem())
