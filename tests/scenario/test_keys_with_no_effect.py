"""A key that could do nothing is refused, lest the run seem to have tested it."""

import pytest

from testbed.errors import InputError
from testbed.spec.load import Load
from testbed.spec.requests import SetupStep
from tests.support.wires import link_condition

BURSTY = {"burst": 4}
PLAIN, SECURE, CA = {"url": "http://app/"}, {"url": "HTTPS://app/"}, {"ca": __file__}


def changes(*faults):
    return [{"fault": "link"} | fault for fault in faults]


@pytest.mark.parametrize(
    ("link", "faults", "place"),
    [
        (BURSTY, [], "links.uplink"),
        (BURSTY, [{"rtt": "1s"}], "links.uplink"),
        ({}, [BURSTY], "timeline.0"),
        ({"loss": "2%"}, [BURSTY | {"profile": "3G"}], "timeline.0"),
    ],
)
def test_burst_needs_losses_to_group(link, faults, place):
    with pytest.raises(InputError, match=f"{place}.burst: .*needs a `loss`"):
        link_condition(link, changes(*faults))


@pytest.mark.parametrize(
    ("link", "faults"),
    [
        (BURSTY | {"loss": "0%"}, []),
        (BURSTY | {"profile": "2G rural"}, []),
        (BURSTY, [{"loss": "2%"}]),
        ({"loss": "2%"}, [BURSTY]),
        ({}, [BURSTY | {"profile": "2G rural"}]),
    ],
)
def test_the_losses_may_come_from_a_preset_the_link_or_a_fault(link, faults):
    condition = link_condition(link, changes(*faults))
    shapes = [condition.links["uplink"].shape, *(fault.spec for fault in condition.faults)]
    assert max(shape.burst for shape in shapes) == 4


@pytest.mark.parametrize("keys", [PLAIN | CA, CA | {"steps": [PLAIN]}, {"steps": [SECURE, PLAIN | CA]}])
def test_a_ca_needs_https(tmp_path, keys):
    with pytest.raises(ValueError, match="is only for an https URL"):
        Load.from_typed(keys | {"rate": "1/s"}, tmp_path)


def test_a_ca_needs_https_in_setup_too(tmp_path):
    with pytest.raises(ValueError, match="is only for an https URL"):
        SetupStep.from_typed(PLAIN | CA, tmp_path)


@pytest.mark.parametrize(
    "keys", [SECURE, {"steps": [PLAIN, SECURE]}, PLAIN | {"verify": SECURE | {"ids": "$.ids[*]"}}]
)
def test_one_https_url_is_enough_for_a_loads_ca(tmp_path, keys):
    assert Load.from_typed(keys | CA | {"rate": "1/s"}, tmp_path).ca == __file__
