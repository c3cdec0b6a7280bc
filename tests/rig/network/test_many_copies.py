"""A fault on many copies of a link lands on all of them together."""

import io
from contextlib import ExitStack, contextmanager

import pytest

from testbed.errors import RigError
from testbed.rig.child import Child
from testbed.rig.control import Control
from testbed.rig.network import tc_chain
from testbed.rig.network.fabric import Fabric
from testbed.rig.network.links import Links
from tests.support.netem import FakeNetlink
from tests.support.runs import needs_root
from tests.support.wires import link_condition

pytestmark = needs_root
COPIES = 3
TIMELINE = [{"fault": "outage"}, {"fault": "link", "link": "uplink-2", "down": "1Mbit"}]


@contextmanager
def copies(engine):
    """The links, and the two faults."""
    condition = link_condition(
        {"engine": engine, "down": "2Mbit"}, TIMELINE, sites={"device": {"count": COPIES}}
    )
    with ExitStack() as stack:
        fabric = stack.enter_context(Fabric(condition))
        links = stack.enter_context(Links(Control(io.BytesIO()), fabric, condition.links, {}, 0))
        links.start()
        yield links, *condition.faults


def capacities(samples):
    return [sample["down"]["capacity"] for sample in samples]


def test_the_packet_engine_gets_one_order_and_each_copy_keeps_its_own_faults(monkeypatch):
    orders, ask = [], Child.ask
    monkeypatch.setattr(Child, "ask", lambda child, order: orders.append(order["do"]) or ask(child, order))
    with copies("packet") as (links, outage, slowing):
        links.set_active(["uplink-2"], slowing, True)
        orders.clear()
        assert capacities(links.set_active(links.named("uplink"), outage, True)) == [0] * COPIES
        assert orders == ["change", "read"]
        assert capacities(links.set_active(links.named("uplink"), outage, False)) == [2e6, 1e6, 2e6]


def test_tc_reads_nothing_between_its_first_change_and_its_last(monkeypatch):
    log = []
    monkeypatch.setattr(tc_chain, "netlink_socket", lambda: FakeNetlink(log))
    with copies("tc") as (links, outage, _):
        log.clear()
        assert capacities(links.set_active(links.named("uplink"), outage, True)) == [0] * COPIES
        assert log[log.index("set") :][: 4 * COPIES] == ["set"] * log.count("set")


def test_a_queue_that_reads_back_wrong_is_an_error(monkeypatch):
    monkeypatch.setattr(tc_chain, "netlink_socket", FakeNetlink)
    monkeypatch.setattr(tc_chain, "set_netem", lambda *_: None)
    with pytest.raises(RigError, match="reads back as None"), copies("tc"):
        pass
