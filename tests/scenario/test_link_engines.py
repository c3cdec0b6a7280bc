import pytest

from testbed.errors import InputError
from tests.support.wires import link_condition

TC = {"engine": "tc"}


@pytest.mark.parametrize(
    ("key", "value"), [("trace", __file__), ("radio", "lte"), ("reorder", "1%"), ("jitter", "3s")]
)
def test_tc_refuses_a_field_that_it_cannot_honour_on_a_link_or_in_a_fault(key, value):
    with pytest.raises(InputError, match=f"links.uplink.{key}: the tc engine cannot .*engine: packet"):
        link_condition(TC | {key: value})
    with pytest.raises(InputError, match=f"timeline.1.{key}: the tc engine cannot .*engine: packet"):
        link_condition(TC, [{"fault": "outage"}, {"fault": "link", key: value}])


@pytest.mark.parametrize("mode", ["hold", "reject"])
def test_tc_refuses_an_outage_that_does_not_drop(mode):
    with pytest.raises(InputError, match=f"mode: the tc engine cannot {mode}"):
        link_condition(TC, [{"fault": "outage", "mode": mode}])
    assert link_condition({}, [{"fault": "outage", "mode": mode}]).faults[0].spec.mode == mode
