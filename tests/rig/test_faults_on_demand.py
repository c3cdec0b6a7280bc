"""Every kind of fault on a system that is held up, in any order."""

import json
from urllib.request import ProxyHandler, build_opener

import pytest

from testbed import api
from testbed.controller.programs import has_toxiproxy
from testbed.faults.kinds import KINDS
from tests.support.host import wait_until
from tests.support.runs import local, needs_root, write_scenario

pytestmark = needs_root

SCENARIO = {
    "sites": {"device": {"hardware": {"memory": "300MB"}}},
    "services": {
        "app": local("planted.py", "mended"),
        "llm": local("answers.py", site="cloud", ready={"port": 8000}),
    },
    "load": {"url": "http://app:8000/ask", "rate": "2/s"},
    "duration": "1s",
}
# Keys for each kind, and whether the app then has to do without `llm`.
EXAMPLES = {
    "outage": ({}, True),
    "link": ({"rtt": "2s"}, True),
    "dns": ({}, True),
    "http": ({"service": "llm", "status": 500}, True),
    "toxic": ({"service": "llm", "type": "latency", "attributes": {"latency": 2000}}, True),
    "kill": ({"service": "llm"}, True),
    "pause": ({"service": "llm"}, True),
    "power_cut": ({"site": "cloud"}, True),
    "pressure": ({"memory": "50MB", "cpu": "20%"}, False),
    "exec": ({"service": "app", "command": ["true"]}, False),
    "clock": ({}, False),
    "data_cap": ({"allowance": "1kB"}, True),
    "mtu_black_hole": ({}, False),
    "nat": ({"idle": "10s"}, False),
    "portal": ({"status": 511}, True),
}


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    with api.up(write_scenario(tmp_path_factory.mktemp("held"), SCENARIO)) as system:
        yield system


def is_degraded(system):
    with build_opener(ProxyHandler({})).open(system.url(), timeout=30) as reply:
        return "degraded" in json.load(reply)


@pytest.mark.parametrize("kind", [word for word, kind in KINDS.items() if kind.target_kind != "load"])
def test_each_kind_is_applied_and_lifted(system, kind):
    keys, cuts_off = EXAMPLES[kind]
    if kind == "toxic" and not has_toxiproxy(elsewhere=False):
        pytest.skip("Toxiproxy is not installed")
    with system.fault(kind, **keys):
        wait_until(lambda: is_degraded(system) == cuts_off, 30)
    wait_until(lambda: not is_degraded(system), 30)


def test_a_burst_is_refused_as_there_is_no_load(system):
    with pytest.raises(api.InputError, match="plays none"), system.fault("burst", rate="9/s"):
        pass


def test_an_order_that_fails_does_not_shift_later_answers(system):
    with pytest.raises(api.RigError, match="7"), system.fault("exec", service="app", command="exit 7"):
        pass
    with system.outage() as touched:
        assert is_degraded(system)
    assert touched["packets"] > 0
    assert system.url("llm") != system.url()
    wait_until(lambda: not is_degraded(system), 30)


def test_slow_lookups_get_their_answers_late(system):
    with system.fault("dns", delay="2s") as touched:
        assert is_degraded(system)
    assert touched["lookups"] >= 1
    with system.fault("dns", delay="10ms"):
        wait_until(lambda: not is_degraded(system), 30)
