import pytest

from testbed.errors import InputError
from testbed.experiments.comparing.match import match_runs
from testbed.spec.links import FIGURES, Shape
from testbed.spec.profile import profile_of_phrase
from tests.support.histories import BLACKOUT, between
from tests.support.runs import called
from tests.support.saved_runs import DOUBT, HOSTILE, NAIVE, saved

ASKED = "3G intermittent, 2 GB ARM"
UPGRADE = {"name": "town", "at": "1s", "fault": "link", "profile": "4G"}


def matched(folder, phrase=ASKED, *tags):
    return match_runs(profile_of_phrase(phrase), folder, tags)


@pytest.mark.parametrize(
    ("keys", "why_not"),
    [
        ({}, None),
        ({"profile": "2g rural intermittent, pi zero 2"}, None),
        ({"profile": "offline, pi 3"}, None),
        ({"profile": "3G, pi 4"}, None),  # Its own 15 s blackout stands in.
        ({"profile": "3G, pi 4", "timeline": [BLACKOUT | {"for": "2s"}]}, "not intermittent"),
        ({"profile": "4G intermittent, pi 4"}, "rate down was 9 Mbit/s, against your 1.6 Mbit/s"),
        ({"profile": "3g lossy intermittent, pi 4"}, "round trip was 200 ms"),
        ({"profile": "3G intermittent, pi 4, 4 GB"}, "memory for services"),
        ({"profile": "3G intermittent, pi 5, 1 GB"}, "core speed"),
        ({"profile": "3G intermittent"}, "no limits"),
        ({"profile": "3G intermittent, 1 GB, 1 core"}, "not ARM"),
        ({"sites": {"device": {"hardware": {"slowdown": 1}}}}, "set by hand"),
        ({"links": {"uplink": {"down": "10Mbit"}}}, "rate down"),
        ({"timeline": [UPGRADE]}, "during town"),
        ({"load": {"from": "cloud"}}, "beyond the uplink"),
        ({"play": {"extra": [DOUBT]}}, "inconclusive"),
        ({"play": {"emulated": True}}, "qemu"),
    ],
)
def test_only_a_trusted_test_that_was_as_hard_in_every_way_counts(tmp_path, keys, why_not):
    saved(tmp_path / "run", **{"profile": ASKED} | keys)
    found = matched(tmp_path)
    assert len(found.rankings) == (why_not is None)
    assert why_not is None or why_not in "; ".join(found.left_out[0].reasons)


def test_every_figure_of_a_link_that_has_a_hard_end_is_held_against_the_profile():
    assert {key for key in Shape.model_fields if Shape().harder(key)} == set(FIGURES)


def test_a_failed_gate_outranks_any_score_and_applications_stay_apart(tmp_path):
    passing = {"profile": ASKED, "expect": ["success_rate >= 50%"]}
    saved(
        tmp_path / "a",
        between(1, 2, "error"),
        name="best but failed",
        profile=ASKED,
        expect=["error_rate <= 0%"],
    )
    saved(tmp_path / "b", NAIVE, name="naive", **passing)
    saved(tmp_path / "c", name="resilient", **passing)
    saved(tmp_path / "d", play={"status": "start_failed"}, name="too large", **passing)
    saved(tmp_path / "e", name="listener", application="speech", **passing)
    other, speech = matched(tmp_path).rankings
    assert [entry.system for entry in other.entries] == ["resilient", "naive", "best but failed", "too large"]
    assert other.ranked_by == "suitability" and other.entries[2].suitability > other.entries[1].suitability
    assert [entry.system for entry in speech.entries] == ["listener"]


@pytest.mark.parametrize("keys", [{"profile": "2G intermittent, pi 3"}, {"weights": {"quality": "90%"}}])
def test_scores_are_not_set_side_by_side_across_profiles_or_weights(tmp_path, keys):
    saved(tmp_path / "a", NAIVE, name="naive", profile=ASKED)
    saved(tmp_path / "b", name="resilient", **{"profile": ASKED} | keys)
    (ranking,) = matched(tmp_path).rankings
    assert ranking.ranked_by == "success_rate" and ranking.notes
    assert [(entry.system, entry.suitability) for entry in ranking.entries] == [
        ("resilient", None),
        ("naive", None),
    ]


def test_a_system_stands_once_by_its_nearest_test_with_all_its_repeats(tmp_path):
    gated = {"expect": ["success_rate >= 90%"]}
    saved(tmp_path / "unlucky", NAIVE, profile=ASKED, **gated)
    saved(tmp_path / "lucky", profile=ASKED, seed=1, **gated)
    saved(tmp_path / "harder", profile="gprs intermittent, pi 3", **gated)
    found = matched(tmp_path)
    (entry,) = found.rankings[0].entries
    assert (entry.verdict, entry.metrics["success_rate"].value) == ("fail", 0.875)
    assert [one.run for one in found.left_out] == [str(tmp_path / "harder")]


def test_tags_and_the_command(tmp_path):
    saved(tmp_path / "a", name=HOSTILE, profile=ASKED, card={"context": {"tags": ["health"]}})
    assert matched(tmp_path, ASKED, "Health, low memory").rankings
    assert matched(tmp_path, ASKED, "rural").left_out[0].reasons == ["it lacks the tag rural"]
    with pytest.raises(InputError, match="did you mean 'health'"):
        matched(tmp_path, ASKED, "helth")
    shown = called("match", "3G", tmp_path)
    assert (
        shown.returncode == 0 and "\x1b" not in shown.stdout and "<script>alert(1)</script>" in shown.stdout
    )
    assert [called("match", phrase, tmp_path).returncode for phrase in ("2G", "7G")] == [1, 2]


def test_a_simulated_model_is_still_named_in_a_ranking(tmp_path):
    saved(tmp_path / "a", profile="3G", services={"app": {"image": "a"}, "llm": {"builtin": "llm"}})
    assert "simulated language model" in matched(tmp_path, "3G").rankings[0].entries[0].cautions[0]


@pytest.mark.parametrize(
    "load", [{"ramp": {"to": "9/s"}}, {"bursts": {"at": "1s", "for": "9s", "rate": "9/s"}}]
)
def test_ramps_and_bursts_make_another_test(tmp_path, load):
    saved(tmp_path / "a", profile="3G", name="steady")
    saved(tmp_path / "b", profile="3G", name="busy", load=load)
    assert "different conditions" in matched(tmp_path, "3G").rankings[0].notes[0]
