import math

import numpy as np
import pytest

from testbed.scoring.intervals import ranks, wilson
from testbed.scoring.sample_size import sample_warnings
from tests.support.histories import BLACKOUT, Run, between


@pytest.mark.parametrize(
    ("hits", "count", "ends"),
    [(81, 263, (0.2553, 0.3662)), (15, 148, (0.0624, 0.1605)), (0, 20, (0, 0.1611)), (20, 20, (0.8389, 1))],
)
def test_a_rate_has_wilsons_interval(hits, count, ends):
    assert wilson(hits / count, count) == pytest.approx(ends, abs=1e-4)


@pytest.mark.parametrize("count", [1, 5, 6, 71, 72, 100, 500])
@pytest.mark.parametrize("share", [0.5, 0.95, 0.99])
def test_a_percentiles_ranks_are_the_nearest_that_leave_a_fortieth_on_each_side(count, share):
    mass = [math.comb(count, k) * share**k * (1 - share) ** (count - k) for k in range(count + 1)]
    low, high = ranks(count, share)
    assert sum(mass[:low]) <= 0.025 < sum(mass[: low + 1])
    assert sum(mass[high:]) <= 0.025 < sum(mass[high - 1 :])


def test_the_ranks_enclose_the_true_percentile_of_a_skewed_wait():
    samples = np.sort(np.random.default_rng(0).exponential(size=(2000, 200)))
    low, high = ranks(200, 0.95)
    truth = -math.log(0.05)
    assert 0.95 <= np.mean((samples[:, low - 1] <= truth) & (truth <= samples[:, high - 1])) <= 0.985


def test_intervals_are_of_the_requests_that_each_metric_counts(tmp_path):
    def behave(at):
        return "error" if at >= 50 else {"latency": 1 + at / 50, "ttft": at / 100}

    found = Run(tmp_path).play(behave).score().conditions["stressed"].intervals
    assert found["success_rate"] == wilson(100 / 120, 120)
    assert found["latency_p50"] == pytest.approx((1.39, 1.6))  # The 40th and 61st of 100.
    assert found["ttft_p50"] == pytest.approx((0.195, 0.3))
    assert found["latency_p99"][1] is None
    assert "latency_max" not in found


def test_a_timeout_is_never_an_upper_end(tmp_path):
    scores = Run(tmp_path).play(between(0, 2, "timeout")).score().conditions["stressed"]
    assert (scores.metrics["latency_p95"], scores.intervals["latency_p95"]) == (0.2, (0.2, None))


@pytest.mark.parametrize(
    ("gate", "warning"),
    [
        ("success_rate >= 50%", None),
        ("success_rate >= 99%", None),
        ("success_rate >= 80% during blackout", "30 requests are too few"),
        ("timeout_rate <= 2%", "from 0% to 3.1%; at this rate about 189 would settle it"),
        ("timeout_rate <= 0%", "about 381 would settle it"),
        ("success_rate >= 95%", "too near the bound"),
        ("latency_p95 <= 1s", None),
        ("latency_p99 <= 1s", "from 200 ms up; that percentile takes at least 368"),
        ("recovery_time <= 10s", None),
    ],
)
def test_a_gate_that_chance_may_have_decided_is_warned_of(tmp_path, gate, warning):
    run = Run(tmp_path, timeline=[BLACKOUT], expect=[gate]).play(between(20, 23, "wrong"))
    texts = [remark.text for remark in sample_warnings(run.score(), run.plan)]
    assert [warning in text for text in texts] == ([True] if warning else [])


def test_a_gate_for_each_group_is_warned_of_by_that_groups_size(tmp_path):
    def behave(at):
        fields = {"expected": "Paris" if at != 1 else "Rome", "language": "sw" if at < 5 else "en"}
        return {"row": int(at * 2), "fields": fields}

    run = Run(tmp_path, {"group_by": "language"}, expect=["success_rate >= 80% for each language"])
    [warning] = sample_warnings(run.play(behave).score(), run.plan)
    assert warning.text.startswith("10 requests are too few")
