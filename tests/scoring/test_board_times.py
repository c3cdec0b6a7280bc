"""Ranges on the real board, each service's kind of work, and a host that is too slow."""

import pytest

from testbed.controller.speed import with_slowdowns
from testbed.spec.board import GENERAL_RANGE, RUNTIMES
from tests.support.histories import Run, kinds, limits, usage
from tests.support.hosts import HOST

LATENCY, RATE = 0.2, 2
LOW, HIGH = RUNTIMES["ncnn"].range


@pytest.fixture
def score(tmp_path, monkeypatch):
    monkeypatch.setattr("testbed.controller.speed.host_speed", lambda say, elsewhere: HOST)

    def play(general=0.0, inference=0.0, behind=0.0, held_up=0.0, speed=lambda at: 1, expect=()):
        """The first four are seconds of each request."""
        run = Run(tmp_path, profile="pi 4", expect=list(expect))
        run.plan, events = with_slowdowns(run.plan, print), []
        for at in range(61):
            done = {"general": general * RATE * at, "inference": inference * RATE * at}
            worked, cpu = sum(done.values()), done["general"] / 2 + done["inference"] / 10
            totals = {"cpu": cpu, "worked": worked, "behind": behind * RATE * at, "slowdown": 4}
            probes = {"probe": HOST.probe / speed(at), "product_probe": HOST.product_probe / speed(at)}
            services = {"app": done | {"cpu": cpu, "occupied": 0, "runtime": "ncnn"}}
            events.append(
                usage(at)
                | totals
                | probes
                | {"busy": worked + (behind + held_up) * RATE * at, "services": services}
            )
        return run.play(lambda at: {"latency": LATENCY}, extra=events).score()

    return play


@pytest.mark.parametrize(
    ("work", "factors"),
    [
        ({"inference": LATENCY}, (LOW, HIGH)),
        ({"general": LATENCY}, GENERAL_RANGE),
        ({"inference": LATENCY / 4}, (0.75 + LOW / 4, 0.75 + HIGH / 4)),
        ({"inference": LATENCY / 2, "behind": LATENCY / 2}, (LOW / 2, HIGH / 2)),
    ],
)
def test_only_the_part_of_a_time_that_is_computing_is_uncertain(score, work, factors):
    ranges = score(**work).conditions["stressed"].board_ranges
    assert ranges["latency_p95"] == pytest.approx([LATENCY * factor for factor in factors], rel=0.01)
    assert "success_rate" not in ranges


def test_a_slowdown_that_is_given_predicts_no_board(tmp_path):
    run = Run(tmp_path, sites={"device": {"hardware": {"preset": "pi 4", "slowdown": 4}}})
    condition = (
        run.play(extra=[usage(at) | {"cpu": at / 10} for at in range(61)]).score().conditions["stressed"]
    )
    assert (condition.board_ranges, condition.sites["device"].slowdown) == ({}, 4)


def test_a_gate_inside_the_range_keeps_its_verdict_and_is_pointed_out(score):
    result = score(inference=LATENCY, expect=["latency_p95 < 220ms", "latency_p95 < 1s"])
    assert [note.gate for note in result.notes if note.kind == "within_range"] == ["latency_p95 < 220ms"]
    assert result.verdict == "pass"


@pytest.mark.parametrize(
    ("work", "kind", "slowdown"), [({"general": 0.1}, "general", 2), ({"inference": 0.1}, "inference", 10)]
)
def test_each_services_work_and_pace_are_reported(score, work, kind, slowdown):
    site = score(**work).conditions["stressed"].sites["device"]
    assert (site.services["app"].work, site.services["app"].slowdown, site.slowdown) == (
        kind,
        slowdown,
        slowdown,
    )
    assert f"app ran {kind}" in site.methods["speed"]


@pytest.mark.parametrize(
    ("gate", "computing", "verdict"),
    [("< 150ms", 0.1, "inconclusive"), ("< 1s", 0.1, "pass"), ("< 150ms", 0.002, "fail")],
)
def test_a_slow_host_voids_only_a_failure_that_it_may_have_caused(score, gate, computing, verdict):
    result = score(inference=computing, behind=computing / 2, expect=[f"latency_p95 {gate}"])
    assert (result.verdict, result.conditions["stressed"].sites["device"].host_shortfall) == (verdict, 1.5)
    assert any("took 50% too long" in note.text for note in result.notes)


@pytest.mark.parametrize(("hardware", "verdict"), [({}, "fail"), ({"cores": 8}, "inconclusive")])
def test_a_site_at_the_hosts_own_speed_falls_short_only_of_cores(tmp_path, hardware, verdict):
    sites = {"device": {"hardware": {"memory": "1GB"} | hardware}}
    run = Run(tmp_path, profile="3G", sites=sites, expect=["latency_p95 < 150ms"])
    events = [usage(at) | {"busy": 0.3 * at, "worked": 0.2 * at, "behind": 0.1 * at} for at in range(61)]
    events.append(limits(2**30) | {"cores": 2, "slowdown": 1})
    assert run.play(lambda at: {"latency": LATENCY}, extra=events).score().verdict == verdict


def test_drift_that_pacing_followed_is_no_doubt(score):
    result = score(general=0.1, speed=lambda at: 0.4)
    site = result.conditions["stressed"].sites["device"]
    assert (result.doubts, site.host_speed, site.slowdown_range) == ([], 0.4, (0.8, 4))


@pytest.mark.parametrize(
    ("work", "is_noted"),
    [
        ({"general": 0.1}, False),
        ({"general": 0.1, "speed": lambda at: 1 + 0.4 * (at % 2)}, True),
        ({"inference": 0.1, "speed": lambda at: 1 + 0.4 * (at % 2)}, False),
        ({"general": 0.001, "speed": lambda at: 1 + at % 2}, False),
        ({"inference": 0.1, "held_up": 0.02}, True),
    ],
)
def test_a_run_that_may_not_repeat_says_so(score, work, is_noted):
    assert ("unsteady_host" in kinds(score(**work).notes)) == is_noted
