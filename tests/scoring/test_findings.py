import pytest

from tests.support.histories import BLACKOUT, ZERO, Run, kinds, play_workloads

APP = {"image": "app", "aliases": ["Front"]}
LLM = {"image": "llm", "site": "cloud"}
PHONES = {"device": {"count": 3}}


def blames_a_timeout(path, app, host="app", timeline=(BLACKOUT,), **keys):
    """Whether a system that answers nothing from 20 s to 35 s is said to lack a timeout."""
    services = {"app": app, "llm": LLM, "db": LLM}
    run = Run(path, {"url": f"http://{host}:8000/ask"}, services=services, timeline=list(timeline), **keys)
    calls = {"type": "calls", "t": 9, "caller": "llm", "service": "db", "times": [ZERO + 1], "failures": []}
    result = play_workloads(run, lambda site, load, at: "timeout" if 20 <= at < 35 else "ok", [calls])
    return "no_timeout" in kinds(result.findings)


@pytest.mark.parametrize("host", ["app", "APP", "front", "FRONT"])
@pytest.mark.parametrize(("site", "is_blamed"), [("cloud", False), ("device", True)])
def test_an_outage_on_the_way_in_is_no_missing_timeout_by_any_name(tmp_path, host, site, is_blamed):
    assert blames_a_timeout(tmp_path, APP | {"site": site}, host) == is_blamed


def test_nor_is_it_for_an_external_service_asked_by_its_own_host(tmp_path):
    assert not blames_a_timeout(tmp_path, {"external": "api.example:8000", "site": "cloud"}, "api.example")


@pytest.mark.parametrize("host", ["app", "front"])
@pytest.mark.parametrize(
    ("site", "fault", "is_blamed"),
    [
        ("cloud", {}, False),
        ("cloud", {"link": "uplink-2"}, False),
        ("cloud", {"fault": "dns", "site": "device-2"}, False),
        ("device", {"link": "uplink-2"}, True),
        ("device", {"fault": "dns", "site": "device-2"}, True),
        ("device", {"fault": "pause", "service": "app"}, False),
    ],
)
def test_each_copy_of_a_site_has_its_own_way_in(tmp_path, host, site, fault, is_blamed):
    app = APP | {"site": site}
    assert blames_a_timeout(tmp_path, app, host, [BLACKOUT | fault], sites=PHONES) == is_blamed
