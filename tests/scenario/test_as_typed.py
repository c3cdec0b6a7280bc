"""A scenario as people really type it gives the same plan as a clean one."""

import json

import pytest

from testbed.errors import InputError
from testbed.scenario.resolve import load_plan
from tests.support.runs import REPOSITORY, called

LEAST = {
    "services": "{app: {image: app}}",
    "load": '{url: "http://app:8000/", rate: 1/s}',
    "duration": "30s",
}


@pytest.fixture
def plan(tmp_path):
    def plan(*settings, flag=None, **keys):
        text = "".join(f"{key}: {value}\n" for key, value in (LEAST | keys).items())
        (tmp_path / "s.yaml").write_text(text)
        return load_plan(tmp_path / "s.yaml", profile=flag, settings=settings)

    return plan


def stressed(plan):
    return plan.conditions["stressed"]


def app(keys):
    return f"{{app: {{image: app, {keys}}}}}"


def load(keys):
    return f'{{url: "http://app:8000/", rate: 1/s, {keys}}}'


def test_a_dot_env_beside_the_scenario_is_read_by_composes_rules(plan, tmp_path):
    (tmp_path / ".env").write_text("U=bob\nURL=pg://$U@db\nPW='a${U}b'\nP2=pa$$word\nP3=\"x\\$y\"\n")
    expected = {"URL": "pg://bob@db", "PW": "a${U}b", "P2": "pa$word", "P3": "x$y"}
    services = app("environment: " + json.dumps({name: f"${{{name}}}" for name in expected}))
    (tmp_path / "c.yaml").write_text(f"services: {services}")
    for read in (plan(services=services), plan(compose="c.yaml", services="")):
        assert stressed(read).services["app"].environment == expected
    (tmp_path / ".env").write_text("A: 4\n")
    with pytest.raises(InputError, match=r"\.env:1: write each line as NAME=value"):
        plan()


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        *[(".5", "0.5"), ("1e-3", "0.001"), ("+1", "1"), ("1.", "1.0"), ("-1", "-1"), ("-.5", "-0.5")],
        *[("1e-05", "1e-05"), ("007", '"007"'), ("1e999", '"1e999"'), ("'1e3'", '"1e3"'), ("1_0", '"1_0"')],
    ],
)
def test_a_number_is_sent_as_one_and_keeps_its_spelling_as_text(plan, typed, sent):
    written = plan(load=load(f"json: {{a: {typed}}}"), services=app(f"environment: {{A: {typed}}}"))
    for read in (written, plan(f"load.json.a={typed}", f"services.app.environment.A={typed}")):
        saved = json.loads(stressed(read).model_dump_json())
        assert json.dumps(saved["loads"][0]["json"]["a"]) == sent
        assert saved["services"]["app"]["environment"] == {"A": typed.strip("'")}


def test_an_emoji_may_be_escaped_as_in_json(plan):
    body = {"😀": "hi 😀"}
    for read in (plan(load=load(f"json: {json.dumps(body)}")), plan(f"load.json={json.dumps(body)}")):
        assert json.loads(stressed(read).model_dump_json())["loads"][0]["json"] == body
    with pytest.raises(InputError, match=r"s.yaml:4: holds half of a"):
        plan(name=r'"\ud83d"')


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("version", "%s", "1"),
        ("reference", "%s", "false"),
        ("reference", "%s", "true"),
        ("sites", "{device: {count: %s}}", "3"),
        ("links", "{uplink: {mtu: %s}}", "1280"),
        ("timeline", "{at: 1s, fault: http, service: app, cut_after: %s}", "100"),
        ("timeline", "{at: 1s, fault: toxic, service: app, type: latency, attributes: {latency: %s}}", "100"),
        ("timeline", "{at: 1s, fault: toxic, service: app, type: noop, toxicity: %s}", "0.5"),
    ],
)
def test_a_variable_may_give_a_number_or_a_switch(plan, key, text, value):
    assert plan(**{key: text % f'"${{NEVER_SET:-{value}}}"'}) == plan(**{key: text % value})


@pytest.mark.parametrize(
    "keys",
    [
        *({key: ""} for key in ("reference", "sites", "links", "card", "weights")),
        {"links": "{uplink: }"},
        {"load": load("headers: , fallback: , columns: ")},
    ],
    ids=str,
)
def test_an_empty_section_changes_nothing(plan, keys):
    assert plan(**keys) == plan()


def test_an_empty_section_of_severe_keeps_what_is_under_it(plan):
    read = plan(links="{uplink: {rtt: 1s}}", severe="{links: }")
    assert read.conditions["severe"].links == stressed(read).links


def test_a_tilde_is_a_home_only_where_there_is_one(plan, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"/~data/q.csv does not exist"):
        plan(load=load("dataset: ~data/q.csv"))
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "p.json").write_text('{"link": {"rtt": 2}}')
    assert plan(profile="~/p.json").profile.link.rtt == plan(flag="~/p.json").profile.link.rtt == 2


@pytest.mark.parametrize(
    ("key", "short", "setting", "long"),
    [
        (
            "sites",
            "{device: {hardware: pi 4}}",
            "device.hardware.memory=1GB",
            "{device: {hardware: {preset: pi 4, memory: 1GB}}}",
        ),
        (
            "services",
            app("environment: [A=1, B=x=y]"),
            "app.environment.A=2",
            app("environment: [A=2, B=x=y]"),
        ),
        ("services", app("environment: [A=1]"), "app.environment.0=B=2", app("environment: [B=2]")),
        ("services", app("build: ."), "app.build.target=t", app("build: {context: ., target: t}")),
        (
            "links",
            "{uplink: {radio: lte}}",
            "uplink.radio.tail=1s",
            "{uplink: {radio: {kind: lte, tail: 1s}}}",
        ),
        ("reference", "true", "duration=5s", "{duration: 5s}"),
        ("load", load("name: ask"), "0.deadline=1s", load("name: ask, deadline: 1s")),
        ("load", load("name: ask"), "ask.deadline=1s", load("name: ask, deadline: 1s")),
    ],
)
def test_set_reaches_into_a_short_form(plan, key, short, setting, long):
    assert plan(f"{key}.{setting}", **{key: short}) == plan(**{key: long})


@pytest.mark.parametrize("hardware", ["pi zero 2", "{preset: pi zero 2}"])
def test_the_profile_flag_replaces_the_presets_that_it_names(plan, hardware):
    own = {"links": "{uplink: {profile: 2G}}", "sites": f"{{device: {{hardware: {hardware}}}}}"}
    for flag, played in [("4G, pi 4", "4G, pi 4"), ("4G", "4G, pi zero 2"), ("pi 4", "2G, pi 4")]:
        assert stressed(plan(flag=flag, **own)) == stressed(plan(profile=played))


def test_keys_that_stand_over_the_profile_flag_are_noted(plan):
    own = {"links": "{uplink: {profile: 2G, rtt: 2s}}", "sites": "{device: {hardware: {memory: 1GB}}}"}
    read = stressed(plan(flag="4G, pi 4", **own))
    assert read.links["uplink"].shape.rtt == 2
    assert read.notes == [
        "These keys still apply over --profile: links.uplink.rtt, sites.device.hardware.memory."
    ]
    assert stressed(plan(**own)).notes == []


def test_a_severe_profile_outranks_the_uplinks_own_preset(plan):
    conditions = plan(links="{uplink: {profile: 4G}}", severe="{profile: 2G rural}").conditions
    assert [conditions[name].links["uplink"].shape.rtt for name in ("stressed", "severe")] == [0.17, 1.3]


@pytest.mark.parametrize(
    ("gate", "need", "keys"),
    [
        ("lost_writes == 0", "`verify`", 'verify: {url: "http://app/", ids: $.ids}'),
        ("fallback_rate <= 10%", "`fallback`", "fallback: {header: X-Stale}"),
        ("wer <= 10%", "`score: wer`", "score: cer"),
    ],
)
def test_a_gate_with_nothing_to_measure_is_noted(plan, gate, need, keys):
    (note,) = stressed(plan(expect=gate)).notes
    assert f"`{gate}` will be inconclusive" in note and need in note
    assert stressed(plan(expect=gate, load=load(keys))).notes == []


def test_any_load_may_stream_unless_it_says_not(plan):
    assert stressed(plan(expect="ttft_p95 <= 1s")).notes == []
    (note,) = stressed(plan(expect="ttft_p95 <= 1s", load=load("stream: false"))).notes
    assert "needs a streamed reply" in note


def test_check_says_when_answers_are_not_scored(plan, tmp_path):
    (tmp_path / "q.csv").write_text("question,answer\nwho?,me\n")
    plan(load=load('dataset: q.csv, body: "{{ question }}"'))
    said = " ".join(called("check", tmp_path / "s.yaml").stdout.split())
    assert "not scored" in said and "`columns: {expected: answer}`" in said
    done = called("check", tmp_path / "s.yaml", "--set", "load.columns.expected=answer")
    assert done.returncode == 0 and "not scored" not in done.stdout


def test_the_manuals_verify_example_is_valid(plan):
    example = (REPOSITORY / "docs/faults.md").read_text().partition("## Store and forward")[2].split("```")[1]
    read = plan(load=example.partition("load:")[2], services="{outbox: {image: a}, store: {image: b}}")
    assert stressed(read).loads[0].verify.within == 30
