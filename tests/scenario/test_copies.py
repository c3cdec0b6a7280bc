"""`count`, and the keys of loads and services that name other parts of a scenario."""

import json

import pytest

from testbed.errors import InputError
from testbed.plan import Plan
from testbed.report.plans import describe_plan
from testbed.scenario.overrides import merged
from testbed.scenario.resolve import load_plan
from testbed.spec.ports import ports_in_use
from testbed.workload.prepare import prepare_workloads
from tests.support.runs import REPOSITORY, write_scenario

SCENARIO = {
    "profile": "2G intermittent",
    "sites": {"device": {"count": 3}},
    "services": {
        "app": {"command": "app", "depends_on": ["index", "llm"]},
        "index": {"command": "index"},
        "llm": {"builtin": "llm", "site": "cloud"},
    },
    "load": {"url": "http://app:81/", "rate": "1/s"},
    "duration": "60s",
    "reference": {"duration": "10s"},
}
STEP = {"url": "http://app/"}


@pytest.fixture
def plan(tmp_path):
    return lambda **changes: load_plan(write_scenario(tmp_path, merged(SCENARIO, changes)))


def test_each_copy_has_its_own_link_outages_and_services(plan):
    conditions = plan().conditions
    condition = conditions["stressed"]
    assert condition.sites_named("device") == ["device-1", "device-2", "device-3"]
    link = condition.links["uplink-2"]
    assert (link.near, link.far, link.group) == ("device-2", "cloud", "uplink")
    starts = {tuple(f.start for f in condition.faults if f.spec.link == name) for name in condition.links}
    assert len(starts) == 3
    assert condition.services_named("app") == ["app.device-1", "app.device-2", "app.device-3"]
    assert list(condition.services["app.device-2"].depends_on) == ["index.device-2", "llm"]
    assert ports_in_use(condition.services, condition.loads, "app.device-2") == [81]
    assert all("llm is a simulated language model" in each.notes[0] for each in conditions.values())


def test_copies_share_the_rows_and_not_the_times(plan, tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps([f"q{n}" for n in range(50)]))
    conditions = plan(load={"dataset": "rows.json", "ramp": {"to": "2/s"}}).conditions
    short, whole = (prepare_workloads(condition, 0) for condition in conditions.values())
    assert [workload.site for workload in whole] == ["device-1", "device-2", "device-3"]
    arrivals = sorted((a for workload in whole for a in workload.requests()), key=lambda a: a.at)
    assert len({a.id for a in arrivals}) == len({a.at for a in arrivals}) == len(arrivals)
    assert sorted(a.row for a in arrivals[:50]) == list(range(50))
    assert {a for workload in short for a in workload.requests()} == {a for a in arrivals if a.at < 10}


def test_a_load_may_use_an_alias(plan):
    services = {"app": {"image": "app", "aliases": ["api.example"]}}
    condition = plan(services=services, load={"url": "http://api.example:82/"}).conditions["stressed"]
    assert ports_in_use(condition.services, condition.loads, "app.device-1") == [82]


def test_the_phones_scenario_is_short_and_survives_saving():
    path = REPOSITORY / "scenarios" / "phones.yaml"
    plan = load_plan(path)
    assert len(path.read_text().splitlines()) < 40
    assert Plan.model_validate_json(plan.model_dump_json()).model_dump() == plan.model_dump()
    assert len(prepare_workloads(plan.conditions["stressed"], 0)) == 30
    assert "link uplink, 30 copies (device to cloud)" in describe_plan(
        plan, dict.fromkeys(plan.conditions, 1)
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sites": {"device": {"count": 500}}}, "at most 200 sites"),
        ({"sites": {"cloud": {"count": 2}}}, "only one end"),
        ({"sites": {"hub": {}}, "links": {"wifi": {"between": ["hub", "device"]}}}, "has one link"),
        ({"sites": {"device-2": {}}, "links": {"x": {"between": ["device-2", "cloud"]}}}, "is taken"),
        ({"load": {"from": "cloud"}}, "only device can call it"),
        ({"load": {"verify": {"url": "http://lm/", "ids": "$"}}}, "verify.url.*did you mean 'llm'"),
        ({"load": {"verify": {"url": "http://llm/", "ids": "$", "from": "moon"}}}, "unknown site"),
        ({"load": {"fallback": {"service": "lm"}}}, "did you mean 'llm'"),
        ({"load": {"declined": {"service": "llm"}}}, "only for `fallback`"),
        ({"load": {"steps": [STEP]}}, "url: with `steps`"),
        ({"load": {"url": None}}, "'url' is missing"),
        ({"load": {"rate": None}}, "'rate' is missing"),
        ({"load": {"users": 3}}, "only for a `locustfile`"),
        ({"load": {"locustfile": "scenario.yaml"}}, "rate: the locustfile decides"),
        ({"load": {"model": "m"}}, "needs a `protocol`"),
        ({"load": {"arrivals": "evenly"}}, "arrivals: .*did you mean 'even'"),
        ({"load": {"arrivals": {"trce": "x"}}}, "arrivals.trce: .*did you mean 'trace'"),
        ({"load": {"body": {"file": "gone.wav"}}}, "body.file: .*gone.wav is not a file"),
        ({"load": {"protocol": "openai-chat", "body": "x"}}, "from `json`"),
        ({"load": {"bursts": {"at": "1s", "for": "1ms", "every": "2ms", "rate": "9/s"}}}, "at most 10,000"),
        ({"load": {"ramp": {"at": "2m", "to": "9/s"}}}, "after the run has ended"),
        ({"setup": {"url": "http://nobody/"}}, "unknown service"),
        ({"setup": STEP | {"save": {"id": "$.id"}}}, "a meaning of its own"),
        ({"setup": STEP | {"save": {"job": "$["}}}, "save.job: not a JSONPath"),
        ({"services": {"llm": {"image": "x"}}}, "testbed's own program"),
        ({"services": {"app": {"ttft": "1s"}}}, "only for a service with `builtin"),
    ],
)
def test_mistakes_are_named(plan, changes, message):
    with pytest.raises(InputError, match=message) as raised:
        plan(**changes)
    assert "\n" not in str(raised.value)
