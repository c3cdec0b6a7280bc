import json
import shutil

import pytest

from testbed.errors import InputError
from testbed.experiments.comparing.compare import read_side
from testbed.experiments.comparing.repeats import summarise
from tests.support.histories import between, service, usage
from tests.support.runs import called
from tests.support.saved_runs import DOUBT, HOSTILE, NAIVE, RESILIENT, change_in, compared, saved


@pytest.fixture
def base(tmp_path):
    return saved(tmp_path / "base")


def repeats(folder, count, how):
    for seed in range(count):
        saved(folder / f"seed-{seed}", seed=seed, **how(seed))
    return folder


def test_the_command_exits_by_what_it_finds_and_keeps_text_as_text(tmp_path, base):
    worse = called("compare", base, saved(tmp_path / "same"), saved(tmp_path / "[red]\x1b[2J", NAIVE))
    assert worse.returncode == 1
    assert "NO REGRESSION" in worse.stdout and "success_rate 100% to 75%" in worse.stdout
    assert "\x1b" not in worse.stdout and "[red]" in worse.stdout
    doubted = saved(tmp_path / "doubted", play={"extra": [DOUBT | {"detail": HOSTILE}]})
    unsure = called("compare", base, doubted, "--json")
    assert unsure.returncode == 3 and "\x1b" not in unsure.stdout
    assert HOSTILE in json.loads(unsure.stdout)["comparisons"][0]["obstacles"][0]


def test_an_improvement_is_no_regression(tmp_path, base):
    comparison = compared(saved(tmp_path / "naive", NAIVE), base)
    assert comparison.verdict == "no_regression"
    assert change_in(comparison, "success_rate", "blackout").finding == "better"
    assert change_in(comparison, "fallback_rate").finding == "changed"


def test_requests_pair_by_id_whatever_the_order_in_which_they_ended(tmp_path):
    first, second = (saved(tmp_path / name, lambda at: "error" if at % 2 else "ok") for name in "ab")
    history = second / "stressed/history.jsonl"
    lines = history.read_text().splitlines()
    history.write_text("\n".join([*lines[:3], *reversed(lines[3:-1]), lines[-1]]))
    assert change_in(compared(first, second), "success_rate").p == 1
    history.write_text(history.read_text().replace('"r7"', '"other"'))
    assert "not play the same requests" in compared(first, second).obstacles[0]
    history.unlink()
    assert "history.jsonl is missing" in compared(first, second).obstacles[0]


@pytest.mark.parametrize(
    ("end", "verdict"),
    [(42, "no_regression"), (55, "inconclusive")],
    ids=["a few seconds", "a third of the run"],
)
def test_one_slow_recovery_is_unclear(tmp_path, end, verdict):
    comparison = compared(
        saved(tmp_path / "a", lambda at: "ok"), saved(tmp_path / "b", between(35, end, "error"))
    )
    assert (change_in(comparison, "success_rate").finding, comparison.verdict) == ("unclear", verdict)


def test_too_few_requests_never_pass_a_collapse(tmp_path):
    runs = [
        saved(tmp_path / kind, lambda at, kind=kind: kind, duration="2s", timeline=[])
        for kind in ("ok", "error")
    ]
    assert compared(*runs).verdict == "inconclusive"


@pytest.mark.parametrize(("latency", "finding"), [(0.22, "small"), (0.4, "worse"), (0.1, "better")])
def test_latency_must_move_by_more_than_a_hosts_drift(tmp_path, latency, finding):
    def taking(seconds):
        return saved(tmp_path / str(seconds), lambda at: {"latency": seconds + at / 1e4})

    assert change_in(compared(taking(0.2), taking(latency)), "latency_p50").finding == finding


def test_a_later_first_word_is_a_regression_though_the_answer_ends_as_soon(tmp_path):
    def streaming(ttft):
        stream = {"latency": 2.0, "tokens": 9, "streamed_for": 0.5, "stall": 0.1, "body": "Paris"}
        load = {
            "protocol": "openai-chat",
            "model": "m",
            "json": {"messages": []},
            "answer": None,
            "fallback": None,
        }
        return saved(tmp_path / str(ttft), lambda at: stream | {"ttft": ttft + at / 1e3}, load=load)

    comparison = compared(streaming(0.3), streaming(1.2))
    assert [change_in(comparison, name).finding for name in ("ttft_p50", "latency_p50")] == ["worse", "noise"]


def test_a_lower_bound_orders_only_what_it_can(tmp_path, base):
    naive = saved(tmp_path / "naive", NAIVE)
    slower = change_in(compared(base, naive), "latency_p95")
    assert (slower.finding, slower.candidate.value, slower.candidate.at_least) == ("worse", None, 5)
    assert change_in(compared(naive, saved(tmp_path / "again", NAIVE)), "latency_p95").finding == "untested"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"seed": 1}, "seed differs"),
        ({"profile": "2G"}, "link differs"),
        ({"profile": "pi 4"}, "hardware differs"),
        ({"timeline": []}, "timeline differs"),
        ({"duration": "50s"}, "duration differs"),
        ({"load": {"deadline": "6s"}}, "deadline"),
        ({"play": {"extra": [DOUBT]}}, "inconclusive: the link ran late"),
    ],
)
def test_runs_that_are_not_comparable_get_no_verdict(tmp_path, base, keys, words):
    comparison = compared(base, saved(tmp_path / "other", NAIVE, **keys))
    assert (comparison.verdict, comparison.comparable) == ("inconclusive", False)
    assert words in " ".join(comparison.obstacles)


def test_a_dataset_is_known_by_its_content_and_not_its_path(tmp_path):
    def asking(name, content):
        (dataset := tmp_path / f"{name}.jsonl").write_text('{"input": "x"}\n')
        return saved(
            tmp_path / name, load={"dataset": str(dataset)}, manifest={"inputs": {str(dataset): content}}
        )

    first = asking("a", "one")
    assert compared(first, asking("b", "one")).verdict == "no_regression"
    assert "dataset differs" in compared(first, asking("c", "two")).obstacles[0]


def test_under_qemu_timing_is_not_tested_and_failures_are_not_blamed(tmp_path):
    def emulated(name, behave):
        return saved(tmp_path / name, behave, {"emulated": True}, profile="pi 4")

    first = emulated("a", lambda at: "ok")
    slow = compared(first, emulated("b", lambda at: {"latency": 3.0}))
    assert (slow.verdict, change_in(slow, "latency_p50").finding) == ("no_regression", "untested")
    assert compared(first, emulated("c", between(20, 35, "wrong"))).verdict == "regression"
    assert "qemu" in compared(first, emulated("d", NAIVE)).obstacles[0]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"behave": between(1, 2, "error")}, "gate `error_rate <= 1%` now fails"),
        ({"play": {"status": "start_failed"}}, "no longer starts"),
        ({"play": {"extra": [usage(1), service("oom_killed", 9)]}}, "oom_kills is no longer 0"),
    ],
)
def test_what_held_and_now_fails_is_a_regression(tmp_path, keys, words):
    gates = {"expect": ["error_rate <= 1%"]}
    first = saved(tmp_path / "a", play={"extra": [usage(1)]}, **gates)
    comparison = compared(first, saved(tmp_path / "b", **keys, **gates))
    assert comparison.verdict == "regression" and words in " ".join(comparison.broken)


def test_repeats_pair_by_seed_and_test_what_a_run_has_one_of(tmp_path):
    def holding(megabytes):
        return lambda seed: {
            "play": {"extra": [usage(1, (megabytes + seed**2) * 1e6), *[DOUBT] * (seed == 3)]}
        }

    comparison = compared(repeats(tmp_path / "a", 4, holding(100)), repeats(tmp_path / "b", 5, holding(150)))
    assert (comparison.seeds, change_in(comparison, "peak_memory").finding) == ([0, 1, 2], "worse")
    assert "only one side has seed 4" in comparison.notes


def test_a_summary_of_repeats_leaves_out_doubted_runs_and_keeps_bounds_as_bounds(tmp_path):
    plays = [
        {"behave": RESILIENT},
        {"behave": NAIVE},
        {"behave": lambda at: "error", "play": {"extra": [DOUBT]}},
    ]
    folder = repeats(tmp_path, 3, lambda seed: plays[seed] | {"expect": ["success_rate >= 90%"]})
    runs = [(run.path.name, run.result) for run in read_side(folder).runs]
    summary = summarise(runs, 3)
    success, latency = (summary.conditions["stressed"][name] for name in ("success_rate", "latency_p95"))
    assert (summary.verdict, success.mean.value, success.runs, success.interval) == ("fail", 0.875, 2, (0, 1))
    assert (latency.mean.value, latency.mean.at_least, latency.interval) == (None, 2.6, None)
    assert summarise(runs[:1], 3).verdict == "inconclusive"


def test_a_side_that_is_no_run_or_repeat_is_named(tmp_path, base):
    with pytest.raises(InputError, match="does not exist"):
        read_side(tmp_path / "absent")
    with pytest.raises(InputError, match="holds no run"):
        read_side(base / "stressed")
    saved(tmp_path / "other", name="other", seed=1)
    with pytest.raises(InputError, match="not repeats of one test"):
        read_side(tmp_path)
    shutil.copytree(base, tmp_path / "cut")
    (tmp_path / "cut/result.json").write_text("{")
    with pytest.raises(InputError, match="damaged"):
        read_side(tmp_path / "cut")


def test_inferred_fallbacks_are_compared(tmp_path):
    keys = {"services": {"app": {"image": "a"}, "local": {"image": "l"}}}
    keys["load"] = {"fallback": {"service": "local"}}
    calls = {"type": "calls", "t": 40, "caller": "app", "service": "local", "failures": []}
    calls["times"] = [23.1 + i / 2 for i in range(30)]
    baseline = saved(tmp_path / "a", lambda at: "ok", {"extra": [calls]}, **keys)
    comparison = compared(baseline, saved(tmp_path / "b", NAIVE, **keys))
    assert (comparison.verdict, comparison.obstacles) == ("regression", [])


def test_a_gate_that_can_no_longer_be_judged_is_an_obstacle(tmp_path):
    expect = ["recovery_time <= 30s"]
    stuck = saved(tmp_path / "b", between(20, 99, "fallback"), expect=expect)
    comparison = compared(saved(tmp_path / "a", expect=expect), stuck)
    assert comparison.verdict == "inconclusive"
    assert "`recovery_time <= 30s` passed, and can no longer be judged" in comparison.obstacles[0]
