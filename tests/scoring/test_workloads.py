"""Transcripts, own scorers, drift from the reference, subgroups and streams, through whole runs."""

import sys

import pytest

from testbed.errors import InputError
from tests.support.histories import Run, kinds, reply, request

SHORT = {"duration": "10s"}


def saying(text, **more):
    return reply(answer=text) | more


def test_wer_pools_words_and_counts_an_unanswered_clip_as_deleted(tmp_path):
    clips = [
        saying("The cat sat.", fields={"expected": "THE CAT SAT"}),
        saying("a dog ran far far away", fields={"expected": "dog"}),
        {"end": "timeout", "fields": {"expected": "one two three four five six"}},
        saying("we need water", fields={"expected": "we need more water"}),
    ]
    result = Run(tmp_path, {"score": "wer"}, duration="2s").play(lambda at: clips[int(at * 2)]).score()
    scores = result.conditions["stressed"]
    assert scores.metrics["wer"] == pytest.approx((0 + 5 + 6 + 1) / 14)
    assert scores.metrics["quality"] == pytest.approx((1 + 0 + 0 + 0.75) / 4)
    assert (scores.outcomes["ok"], scores.loads["load"].correct) == (2, "<= 30%")


def test_correct_must_face_the_way_of_its_score(tmp_path):
    with pytest.raises(InputError, match="lower is better"):
        Run(tmp_path, {"score": "wer", "correct": ">= 70%"})


def test_a_missing_library_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "jiwer", None)
    with pytest.raises(InputError, match=r"needs jiwer .* pip install 'lowres-testbed\[scores\]'"):
        Run(tmp_path, {"score": "wer"}).play().score()


def with_scorer(folder, source):
    (folder / "mine.py").write_text(source)
    return Run(folder, {"score": "mine.py:grade"}, expect=["quality >= 90%"], **SHORT).play()


def test_an_own_scorer_sees_the_row_and_is_needed_to_score_again(tmp_path):
    run = with_scorer(tmp_path, "def grade(answer, expected, row): return 0.75 * ('France' in row['input'])")
    scores = run.score().conditions["stressed"]
    assert (scores.metrics["quality"], scores.outcomes["ok"]) == (0.75, 20)
    assert scores.loads["load"].score == "mine.py:grade"
    (tmp_path / "mine.py").unlink()
    with pytest.raises(InputError, match=r"mine\.py is gone"):
        run.score()


@pytest.mark.parametrize(
    ("body", "said"),
    [("{}['dose']", "raised KeyError (line 1)"), ("'0.5'", "a value (str)"), ("7", "a value (int)")],
)
def test_a_failing_scorer_makes_the_run_inconclusive(tmp_path, body, said):
    result = with_scorer(tmp_path, f"def grade(answer, expected): return {body}").score()
    assert (result.verdict, kinds(result.doubts)) == ("inconclusive", ["scorer_failed"])
    assert said in result.doubts[0].text


def drifting(folder, **keys):
    (folder / "q.csv").write_text("input\nx\n")
    return Run(folder, {"against": "reference", "score": "label", "dataset": "q.csv"}, **SHORT | keys)


def test_answers_are_judged_by_the_references_on_the_same_row(tmp_path):
    run = drifting(tmp_path, reference=True)
    run.play(lambda at: saying(f"class {at * 2 % 10}"), condition="reference")
    result = run.play(lambda at: saying(f"class {at * 2 % 10}" if at < 7.5 else "Paris")).score()
    metrics = result.conditions["stressed"].metrics
    assert (metrics["success_rate"], metrics["quality_retention"], result.verdict) == (0.75, 0.75, "pass")


def test_rows_that_the_reference_never_answered_are_a_doubt(tmp_path):
    result = drifting(tmp_path, reference={"duration": "2s"}).play(condition="reference").play().score()
    assert (result.verdict, kinds(result.doubts)) == ("inconclusive", ["uncompared"])
    assert "12 answers (60% of requests)" in result.doubts[0].text


def test_gates_for_each_group_name_the_worst(tmp_path):
    def behave(at):
        row = int(at * 2) % 10
        fields = {"expected": "Paris"} | ({"Language": "hi" if row < 4 else "en"} if row < 9 else {})
        return saying("Lyon" if row < 3 else "Paris", fields=fields, latency=1 + (row == 5))

    gates = ["success_rate >= 60%", "success_rate >= 60% for each language"]
    gates += ["latency_max < 3s For Each LANGUAGE", "success_rate > 0% for each dialect"]
    result = Run(tmp_path, {"group_by": "language"}, expect=gates, **SHORT).play(behave).score()
    scores = result.conditions["stressed"]
    counts = {value: group.requests for value, group in scores.groups["language"].items()}
    assert counts == {"(none)": 2, "en": 10, "hi": 8}
    assert (scores.worst_group.field, scores.worst_group.value) == ("language", "hi")
    assert [(gate.verdict, gate.group, gate.value) for gate in result.gates] == [
        ("pass", None, 0.7),
        ("fail", "language=hi", 0.25),
        ("pass", "language=en", 2),
        ("inconclusive", None, None),
    ]


@pytest.mark.parametrize(
    ("gate", "cause"),
    [("peak_memory < 1GB for each site", "whole system"), ("wer < 9% during x for each y", "one of")],
)
def test_a_gate_that_no_group_can_have_is_refused(tmp_path, gate, cause):
    with pytest.raises(InputError, match=cause):
        Run(tmp_path, expect=[gate])


def test_streams_give_first_content_pace_and_stalls(tmp_path):
    whole = {"body": "Paris", "ttft": 0.5, "tokens": 21, "streamed_for": 2.0, "stall": 0.3, "latency": 2.6}
    hung = whole | {"end": "timeout", "latency": 5.0, "tokens": 6, "streamed_for": 0.5}
    load = {"protocol": "openai-chat", "answer": None}
    run = Run(tmp_path, load, duration="2s", expect=["stall_max <= 1s", "tokens_per_second >= 5"])
    result = run.play(lambda at: [whole, whole, hung, "timeout"][int(at * 2)]).score()
    scores = result.conditions["stressed"]
    assert scores.metrics["ttft_p50"] == 0.5
    assert scores.metrics["tokens_per_second"] == pytest.approx((20 + 20 + 5) / (2 + 2 + 4.5))
    assert (scores.at_least["ttft_p95"], scores.at_least["stall_max"]) == (5, 4)
    assert [gate.verdict for gate in result.gates] == ["fail", "pass"]


def test_copies_of_a_site_pool_their_reference_and_split_by_site(tmp_path):
    def behave(at):
        return {"site": f"device-{1 + (at >= 5)}"} | ({} if at < 9 else saying("Lyon"))

    sites = {"device": {"count": 2}}
    run = Run(tmp_path, {"group_by": "site"}, sites=sites, reference={"duration": "5s"}, **SHORT)
    for name, condition in run.plan.conditions.items():
        played = [request("ok", n, n / 2, **behave(n / 2)) for n in range(int(condition.duration * 2))]
        run.save(played, name)
    by_site = run.score().conditions["stressed"].groups["site"]
    kept = {site: scores.metrics["quality_retention"] for site, scores in by_site.items()}
    assert kept == {"device-1": 1, "device-2": 0.8}


def test_the_arm_build_is_compared_on_the_same_perturbed_input(tmp_path):
    (tmp_path / "q.csv").write_text("input\nx\n")
    load = {"dataset": "q.csv", "perturb": {"kind": "typos"}}
    run = Run(tmp_path, load, profile="pi 4", reference=True, **SHORT).play(condition="reference")
    check = run.play(lambda at: "wrong").play_arm_check(lambda at: "wrong").score().arm_check
    assert (check.matching, check.compared) == (5, 5)


def test_an_empty_stream_is_wrong_even_with_nothing_expected(tmp_path):
    run = Run(tmp_path, {"protocol": "openai-chat", "answer": None}, **SHORT)
    result = run.play(lambda at: {"fields": {}, "body": "" if at < 5 else "Hello"}).score()
    assert result.conditions["stressed"].metrics["silent_failure_rate"] == 0.5


def test_groups_ignore_case_and_unicode_form(tmp_path):
    spellings = ["EN", "en ", "Espa\u00f1ol", "espan\u0303ol"]
    run = Run(tmp_path, {"group_by": "language"}, duration="2s")
    result = run.play(lambda at: {"fields": {"language": spellings[int(at * 2)]}}).score()
    assert list(result.conditions["stressed"].groups["language"]) == ["en", "espa\u00f1ol"]
