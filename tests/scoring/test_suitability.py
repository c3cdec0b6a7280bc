import pytest

from testbed.errors import InputError
from testbed.scoring.suitability import WEIGHTS, weights_of
from testbed.spec.card import Weights
from tests.support.histories import BLACKOUT, REPLIES, Run, between, kinds, service, traffic, usage

LEAN = [usage(1, memory=2**20), traffic(0), traffic(60, size=600)]


def scored(path, behave, extra=LEAN, emulated=False, **keys):
    scenario = {"profile": "3G, 2 GB ARM", "application": "chat", "timeline": [BLACKOUT]} | keys
    return Run(path, **scenario).play(behave, extra, emulated=emulated).score().suitability


def points(score):
    return [dimension.score for dimension in score.dimensions.values()]


def test_the_score_is_the_arithmetic_that_it_prints(tmp_path):
    def behave(at):
        fates = {20: "timeout", 21: "error", 22: "wrong", 23: "declined"}
        return fates.get(at) or {"latency": 4.0}

    heavy = [usage(1, memory=2**29), traffic(0), traffic(60, size=120 * 20 * 2**10)]
    score = scored(tmp_path, behave, heavy, sites={"device": {"hardware": {"memory": "2GB"}}})
    # 116 of 120; 26 of 30; 1 - 2.5 of 30; 2 s of 4 s; the mean of 3/4 spare and 20 kB of 40 kB.
    assert points(score) == [96, 86, 91, 50, 62]
    assert score.score == int(30 * 116 / 120 + 25 * 26 / 30 + 20 * 27.5 / 30 + 15 * 0.5 + 10 * 0.625)
    assert score.dimensions["failure_handling"].working == "1 − (2 + ½ × 1) ÷ 30 during blackout"


@pytest.mark.parametrize("weights", [{}, {"footprint": "100%"}, {"responsiveness": 0.9}])
@pytest.mark.parametrize("kind", ["declined", "wrong", "empty", "error", "timeout"])
def test_refusing_everything_or_answering_junk_quickly_scores_nothing(tmp_path, kind, weights):
    assert (
        scored(tmp_path, lambda at: REPLIES[kind if at else "ok"] | {"latency": 0.001}, weights=weights).score
        == 0
    )


@pytest.mark.parametrize("kind", ["fallback", "error"])
@pytest.mark.parametrize("in_reference", [False, True])
def test_there_is_no_score_unless_the_normal_path_answered_somewhere(tmp_path, kind, in_reference):
    run = Run(tmp_path, reference=True, timeline=[BLACKOUT])
    result = (
        run.play(lambda _: "ok" if in_reference else kind, condition="reference").play(lambda _: kind).score()
    )
    assert (result.suitability is not None) == in_reference
    assert ("no_normal_answer" in kinds(result.notes)) != in_reference


@pytest.mark.parametrize(("packets", "resilience"), [((0, 0), None), ((9, 0), 0), ((9, 9), 50)])
def test_a_fault_that_met_no_traffic_earns_no_resilience(tmp_path, packets, resilience):
    run = Run(tmp_path, application="chat", timeline=[BLACKOUT | {"for": "5s", "every": "20s"}])
    events = run.history(between(20, 25, "error" if packets[0] else "ok"), LEAN)
    for end, count in zip((event for event in events if "touched" in event), packets, strict=True):
        end["touched"] = {"packets": count}
    assert run.save(events).score().suitability.dimensions["resilience"].score == resilience


@pytest.mark.parametrize(("killed", "resilience"), [("app", 100), ("spare", None)])
def test_nor_does_killing_a_service_that_nothing_uses(tmp_path, killed, resilience):
    services = {"app": {"image": "app"}, "spare": {"image": "spare"}}
    timeline = [BLACKOUT | {"fault": "kill", "service": killed}]
    score = scored(tmp_path, lambda _: "ok", services=services, timeline=timeline)
    assert score.dimensions["resilience"].score == resilience


def test_the_more_gracefully_it_fails_the_better_it_scores(tmp_path):
    fates = ["fallback", "declined", "error", "timeout"]
    scores = [scored(tmp_path / kind, between(20, 35, kind)).score for kind in fates]
    assert scores == sorted(set(scores), reverse=True)


def test_a_long_harmless_fault_does_not_dilute_a_short_fatal_one(tmp_path):
    timeline = [BLACKOUT | {"for": "2s"}, BLACKOUT | {"name": "calm", "at": "30s", "for": "25s"}]
    score = scored(tmp_path, between(20, 22, "timeout"), timeline=timeline)
    assert (score.dimensions["resilience"].score, score.dimensions["failure_handling"].score) == (0, 0)


def test_what_was_not_measured_is_neither_0_nor_100(tmp_path):
    score = scored(tmp_path / "calm", between(0, 30, "wrong"), timeline=[])
    assert points(score) == [50, None, None, 100, 99]
    assert score.mean == int((0.3 * 50 + 0.15 * 100 + 0.1 * 99.97) / 0.55)
    assert scored(tmp_path / "qemu", lambda at: "ok", emulated=True).unmeasured == ["responsiveness"]


def test_speed_alone_makes_no_score(tmp_path):
    assert scored(tmp_path, lambda at: {"fields": {}}, timeline=[]) is None


def test_there_is_no_score_for_a_condition_that_did_not_finish(tmp_path):
    assert Run(tmp_path).play(status="interrupted").score("interrupted").suitability is None


def test_a_failed_gate_a_doubt_and_an_oom_kill_go_with_the_score(tmp_path):
    extra = [*LEAN, service("oom_killed", 5), {"type": "doubt", "t": 1, "kind": "uncompared", "detail": "x"}]
    score = scored(tmp_path, lambda at: "ok", extra, expect=["latency_p95 <= 100ms"])
    assert (score.failed_gates, score.trusted, score.dimensions["footprint"].score) == (1, False, 50)


@pytest.mark.parametrize("application", WEIGHTS)
def test_weights_add_up_to_one(application):
    assert sum(weights_of(application, Weights()).values()) == pytest.approx(1)


def test_some_weights_are_shares_and_all_five_are_on_any_scale():
    some = weights_of("other", Weights(quality="60%", footprint=0.1))
    assert list(some.values()) == pytest.approx([0.6, 0.1, 0.1, 0.1, 0.1])
    every = Weights(quality=5, resilience=3, failure_handling=1, responsiveness=1, footprint=0)
    assert list(weights_of("chat", every).values()) == pytest.approx([0.5, 0.3, 0.1, 0.1, 0])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"quality": 2}, "give all five weights, or give some as shares"),
        ({"quality": -1}, "weights.quality"),
        ({"qualty": 0.5}, "did you mean 'quality'"),
        (dict.fromkeys(Weights.model_fields, 0), "above 0"),
    ],
)
def test_weights_that_cannot_be_meant_are_refused(tmp_path, weights, message):
    with pytest.raises(InputError, match=message):
        Run(tmp_path, weights=weights)
