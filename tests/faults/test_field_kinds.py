"""The keys of the faults that a carrier, a portal or a clock commits."""

from random import Random

import pytest

from testbed.errors import InputError
from testbed.faults.kinds import KINDS
from testbed.rig.clocks.reach import _is_go
from testbed.scenario.drawing import draw
from testbed.scenario.resolve import unshaped
from testbed.spec.carrier import Carrier
from tests.support.wires import link_condition
from tools import build_clock_shim

TC = {"engine": "tc"}


@pytest.mark.parametrize(
    ("link", "fault", "error"),
    [
        ({"mtu": 1280, "mtu_black_hole": 1280}, None, "mtu_black_hole: hosts learn the link's `mtu`"),
        ({"mtu": 1200}, {"fault": "mtu_black_hole"}, "timeline.0: hosts learn the link's `mtu`"),
        ({"mtu_black_hole": True}, None, "mtu_black_hole: give the size"),
        ({"over_cap": "64kbit"}, None, "over_cap: needs a data_cap"),
        (TC | {"nat_idle": "2s"}, None, "nat_idle: the tc engine cannot"),
        (TC, {"fault": "portal"}, "the tc engine cannot"),
        (TC, {"fault": "outage", "new_address": True}, "the tc engine cannot"),
        ({}, {"fault": "portal", "status": 500}, "status: a portal answers with"),
        ({}, {"fault": "portal", "headers": {"Location": "http://wifi.example"}}, "needs a path"),
        ({}, {"fault": "dns", "mode": "slow"}, "mode: needs a delay"),
        ({}, {"fault": "dns", "mode": "timeout", "delay": "1s"}, "delay: a lookup that times out"),
        ({}, {"fault": "clock", "site": "cloud", "behind": "56y"}, "behind: must be whole seconds"),
        ({}, {"fault": "clock"}, "none of your own services is on device"),
    ],
)
def test_what_would_have_no_effect_is_refused(link, fault, error):
    with pytest.raises(InputError, match=error):
        link_condition(link, [fault] if fault else [])


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"fault": "nat", "idle": "2s"}, "forgetful NAT: connections forgotten after 2 s of silence"),
        ({"fault": "outage", "new_address": True}, "outage: packets dropped, then a new address"),
        ({"fault": "mtu_black_hole"}, "MTU black hole: packets over 1280 B vanish"),
        (
            {"fault": "data_cap", "allowance": "1MB", "then": "64kbit"},
            "data cap: slowed to 64 kbit/s after 1 MB",
        ),
        ({"fault": "portal"}, "captive portal: redirects to its page"),
        ({"fault": "dns", "delay": "3s"}, "slow DNS: lookups take 3 s longer"),
        ({"fault": "clock", "site": "cloud", "behind": "30 days"}, "clock in the past: 30 d behind"),
    ],
)
def test_each_has_its_own_words_once_saved(fault, words):
    condition = link_condition({}, [fault])
    spec = type(condition).model_validate_json(condition.model_dump_json()).faults[0].spec
    assert f"{spec.noun}: {', '.join(spec.details)}" == words


def test_the_reference_has_no_carrier():
    stressed = link_condition({"nat_idle": "2s"})
    assert stressed.links["uplink"].carrier == Carrier(nat_idle=2)
    assert unshaped(stressed, "reference").links["uplink"].carrier == Carrier()


@pytest.mark.parametrize(("asked", "is_drawn"), [("app", True), ("llm", False)])
def test_a_portal_is_drawn_only_where_it_is_not_in_the_users_own_way(asked, is_drawn):
    services = {"app": {"command": "true"}, "llm": {"command": "true", "site": "cloud"}}
    condition = link_condition({}, services=services, load={"url": f"http://{asked}/", "rate": "1/s"})
    assert bool(draw(KINDS["portal"], Random(0), "uplink", condition)) == is_drawn


@pytest.mark.parametrize("arch", build_clock_shim.COMPILERS)
def test_the_clocks_shim_was_built_from_its_source(arch):
    built = build_clock_shim.SOURCE.with_name(f"shim_{arch}.so")
    assert build_clock_shim.digest().encode() in built.read_bytes(), "run `python tools/build_clock_shim.py`"


def test_a_go_program_is_known_by_its_sections(tmp_path):
    (program := tmp_path / "program").write_bytes(bytes(2**18) + b".text\0.go.buildinfo\0")
    assert _is_go(program) and not _is_go(build_clock_shim.SOURCE.with_name("shim_amd64.so"))
