"""Faults drawn at random, held against the checks that a typed timeline meets."""

from random import Random

import pytest

from testbed.faults.kinds import KINDS
from testbed.faults.ranges import Span
from testbed.scenario.drawing import draw, targets
from testbed.scenario.resolve import load_plan
from testbed.spec.harder import Harder
from tests.support.histories import LOAD
from tests.support.runs import write_scenario

APP = {"image": "app", "environment": {"LLM": "http://llm:8000", "DB": "postgres://db:5432"}}
ALONE = {"services": {"app": APP}, "load": LOAD, "duration": "60s"}
FULL = ALONE | {
    "profile": "3G, pi 4",
    "sites": {"device": {"count": 2, "hardware": {"disk": {"size": "64MB"}}}},
    "services": {
        "app": APP | {"volumes": ["data:/data"]},
        "llm": {"builtin": "llm", "site": "cloud"},
        "db": {"image": "db", "site": "cloud"},
    },
}
ON_TC = FULL | {"links": {"uplink": {"engine": "tc"}}, "duration": "50ms"}


@pytest.fixture
def stressed(tmp_path):
    return lambda keys: load_plan(write_scenario(tmp_path, keys)).conditions["stressed"]


def draws(word, target, condition, count=60):
    random = Random(1)
    return list(filter(None, (draw(KINDS[word], random, target, condition) for _ in range(count))))


@pytest.mark.parametrize("keys", [ALONE, FULL, ON_TC], ids=["alone", "full", "tc"])
def test_what_is_drawn_can_be_typed_into_the_timeline_and_is_the_same_for_a_seed(stressed, keys):
    condition = stressed(keys)

    def everything():
        places = [(word, target) for word, kind in KINDS.items() for target in targets(kind, condition)]
        return [one for place in places for one in draws(*place, condition, count=12)]

    drawn = everything()
    assert drawn == everything()
    faults = stressed(keys | {"timeline": [one.entry for one in drawn]}).faults
    assert [fault.spec for fault in faults] == sorted((one.spec for one in drawn), key=lambda spec: spec.at)
    assert all(0 < fault.start < fault.end <= condition.duration * 0.76 for fault in faults)


def test_every_kind_that_needs_no_command_is_drawn(stressed):
    condition = stressed(FULL)
    never = [
        word
        for word, kind in KINDS.items()
        if not any(draws(word, target, condition, count=1) for target in targets(kind, condition))
    ]
    assert never == ["exec"]


@pytest.mark.parametrize(
    ("keys", "word", "target", "said"),
    [
        (FULL, "pressure", "device", {"cpu", "memory", "slowdown", "disk"}),
        (ALONE, "pressure", "device", {"cpu", "slowdown"}),
        (
            FULL,
            "http",
            "llm",
            {"port", "share", "status", "retry_after", "body", "delay", "cut_after", "stall_after"},
        ),
        (ON_TC, "link", "uplink", {"down", "up", "rtt", "jitter", "loss", "corrupt", "duplicate"}),
    ],
)
def test_a_draw_uses_each_key_that_this_system_can_play(stressed, keys, word, target, said):
    drawn = draws(word, target, stressed(keys))
    assert len(drawn) == 60
    assert {key for one in drawn for key in one.entry} == said | {
        "fault",
        KINDS[word].target_kind,
        "at",
        "for",
    }


@pytest.mark.parametrize(
    ("keys", "word", "target"),
    [
        (ALONE, "dns", "device"),
        (ALONE, "power_cut", "cloud"),
        (ALONE, "pressure", "cloud"),
        (FULL, "http", "db"),
    ],
)
def test_nothing_is_drawn_that_could_touch_nothing(stressed, keys, word, target):
    assert draws(word, target, stressed(keys)) == []


def test_a_drawn_link_is_never_a_better_one(stressed):
    condition = stressed(FULL | {"profile": "2G rural"})
    own = condition.links["uplink-1"].shape
    for _, spec in draws("link", "uplink", condition):
        ((key, value),) = spec.given().items()
        assert value < getattr(own, key) if own.harder(key) is Harder.LOWER else value > getattr(own, key)


def test_a_span_gives_each_scale_its_share():
    random = Random(1)
    values = [Span(1, 1000).drawn(random) for _ in range(3000)]
    assert sum(value < 10 for value in values) == pytest.approx(1000, rel=0.1)
    assert min(values) >= 1 and 900 < max(values) <= 1000
