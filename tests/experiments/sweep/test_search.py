from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.errors import InputError
from testbed.experiments.sweep.search import parse_search
from testbed.experiments.sweep.spec import Spec
from testbed.spec.quantities import parse_bit_rate, parse_duration, parse_share, parse_size
from tests.support.histories import BLACKOUT, LOAD
from tests.support.runs import write_scenario

MEMORY = "sites.device.hardware.memory=32MB..8GB"


SCENARIO = {
    "profile": "3G, pi 4",
    "services": {"app": {"image": "app"}, "llm": {"builtin": "llm", "site": "cloud"}},
    "load": LOAD
    | {
        "dataset": "rows.jsonl",
        "ramp": {"to": "9/s"},
        "bursts": {"at": "1s", "for": "2s", "rate": "9/s"},
        "perturb": [{"kind": "truncate"}, {"kind": "downscale", "size": "64px"}],
    },
    "duration": "200s",
    "timeline": [
        BLACKOUT,
        {"name": "hog", "at": "1s", "fault": "pressure", "cpu": "50%"},
        {"name": "busy", "at": "1s", "fault": "http", "service": "app", "status": 429},
        {"name": "town", "at": "1s", "fault": "link", "profile": "4G"},
        *(
            {
                "name": kind,
                "at": "1s",
                "fault": "toxic",
                "service": "app",
                "type": kind,
                "attributes": {key: 1},
            }
            for kind, key in (("bandwidth", "rate"), ("packet_loss", "loss_rate"))
        ),
    ],
    "severe": {"profile": "2G, pi 3"},
}


@pytest.fixture(scope="module")
def informed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    (folder / "rows.jsonl").write_text('{"input": "a"}\n')
    scenario = str(write_scenario(folder, SCENARIO))

    @cache
    def search_for(text):
        return Spec(scenario=scenario, search=parse_search(text, "10%")).informed().search

    return search_for


def searched(search, verdict_at):
    verdicts = {}
    while (bracket := search.advance(verdicts)).status == "searching":
        verdict = verdict_at(bracket.next)
        verdicts[bracket.next] = {True: "pass", False: "fail"}.get(verdict, verdict)
    return bracket, len(verdicts)


@pytest.mark.parametrize(
    ("text", "harder", "whole"),
    [
        (MEMORY, "lower", False),
        ("sites.device.hardware.cores=1..4", "lower", True),
        ("sites.device.hardware.slowdown=1..8", "higher", False),
        ("sites.device.hardware.disk.size=20MB..1GB", "lower", False),
        ("sites.device.count=1..20", "higher", True),
        ("links.uplink.mtu=0.6kB..1.4kB", "lower", False),
        ("links.uplink.queue=5packets..500packets", None, True),
        ("timeline.hog.memory=64MB..1GB", "higher", False),
        ("timeline.1.disk=10%..100%", "higher", False),
        ("timeline.blackout.every=20s..90s", "lower", False),
        ("timeline.blackout.at=1s..90s", None, False),
        ("timeline.busy.retry_after=1s..60s", "higher", True),
        ("timeline.town.down=20kbit..2Mbit", "lower", False),
        ("timeline.town.for=1s..60s", None, False),
        ("timeline.bandwidth.attributes.rate=1..500", "lower", True),
        ("timeline.packet_loss.attributes.loss_rate=0..1", "higher", False),
        ("load.rate=1/s..9/s", "higher", False),
        ("load.0.deadline=1s..9s", "lower", False),
        ("load.ramp.for=1s..60s", None, False),
        ("load.bursts.rate=3/s..30/s", "higher", False),
        ("load.perturb.0.keep=10%..90%", "lower", False),
        ("load.perturb.1.size=16px..512px", "lower", True),
        ("services.llm.ttft=100ms..9s", "higher", False),
        ("services.app.mem_limit=64MB..1GB", "lower", False),
        ("services.app.environment.memory=1..500", None, True),
        ("severe.sites.device.hardware.memory=64MB..1GB", "lower", False),
    ],
)
def test_a_key_says_which_end_is_hard_and_whether_it_takes_fractions(informed, text, harder, whole):
    assert (informed(text).harder, informed(text).whole) == (harder, whole)


@settings(deadline=None)
@given(st.integers(32 * 2**20 + 1, 8 * 2**30))
def test_any_need_in_a_256_fold_range_is_found_within_a_tenth_in_seven_runs(informed, need):
    bracket, runs = searched(informed(MEMORY), lambda value: parse_size(value) >= need)
    assert parse_size(bracket.fails) < need <= parse_size(bracket.passes) <= need * 1.1
    assert runs <= 7


@pytest.mark.parametrize(
    ("text", "parse", "passes", "limit"),
    [
        ("timeline.blackout.for=500ms..2m", parse_duration, lambda x: x <= 17, 17),
        ("links.uplink.down=2Mbit..20kbit", parse_bit_rate, lambda x: x >= 99e3, 99e3),
        ("links.uplink.loss=0..50%", parse_share, lambda x: x <= 0.07, 0.07),
        ("timeline.hog.memory=64MB..1GB", parse_size, lambda x: x <= 3e8, 3e8),
        ("timeline.bandwidth.attributes.rate=1..500", int, lambda x: x >= 40, 40),
        ("sites.device.hardware.cores=1..16", int, lambda x: x >= 3, 3),
        ("services.app.environment.BATCH=1..500", int, lambda x: x <= 40, 40),
        ("services.app.environment.rate=1..500", int, lambda x: x >= 40, 40),
    ],
)
def test_each_kind_of_value_whichever_end_is_hard(informed, text, parse, passes, limit):
    bracket, _ = searched(informed(text), lambda value: passes(parse(value)))
    assert passes(parse(bracket.passes)) and not passes(parse(bracket.fails))
    assert parse(bracket.passes) == pytest.approx(limit, rel=0.1)


def test_an_end_is_played_before_anything_is_said_of_it(informed):
    assert dict(searched(informed(MEMORY), lambda value: True)[0]).items() >= {
        ("status", "always_passes"),
        ("passes", "32MB"),
    }
    assert dict(searched(informed(MEMORY), lambda value: False)[0]).items() >= {
        ("status", "always_fails"),
        ("fails", "8192MB"),
    }


def test_an_inconclusive_run_moves_neither_end(informed):
    bracket, runs = searched(informed(MEMORY), lambda value: value == "512MB" or "inconclusive")
    assert dict(bracket) == {"status": "inconclusive", "passes": "512MB", "fails": None, "next": "128MB"}
    assert runs == 2


@pytest.mark.parametrize(
    "text", ["a=1MB", "a=1MB..2s", "a=1GB..1024MB", "=1..2", "a=1,5GB..2GB", "a=-1..4", "a=1..2..3"]
)
def test_a_bad_range_is_refused(text):
    with pytest.raises(InputError, match="--find"):
        parse_search(text, "10%")
