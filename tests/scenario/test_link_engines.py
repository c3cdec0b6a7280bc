import pytest

from testbed.scenario.base import Problem
from testbed.scenario.link_engines import check_link_engines
from tests.support.wires import link_condition


def check_as_tc(link, *timeline):
    condition = link_condition(link, timeline)
    links = {name: each.model_copy(update={"engine": "tc"}) for name, each in condition.links.items()}
    check_link_engines(links, [fault.spec for fault in condition.faults])


@pytest.mark.parametrize(
    "field", [{"trace": __file__}, {"radio": "lte"}, {"reorder": "1%"}, {"jitter": "3s"}]
)
def test_tc_refuses_a_field_that_it_cannot_honour_on_a_link_or_in_a_fault(field):
    with pytest.raises(Problem, match="engine: packet") as on_link:
        check_as_tc(field)
    with pytest.raises(Problem, match="engine: packet") as in_fault:
        check_as_tc({}, {"fault": "outage"}, {"fault": "link"} | field)
    assert on_link.value.location == ("links", "uplink", *field)
    assert in_fault.value.location == ("timeline", 1, *field)


@pytest.mark.parametrize("mode", ["hold", "reject"])
def test_tc_refuses_an_outage_that_does_not_drop(mode):
    with pytest.raises(Problem, match=f"cannot {mode}") as refusal:
        check_as_tc({"profile": "3G"}, {"fault": "outage", "mode": mode})
    assert refusal.value.location == ("timeline", 0, "mode")
