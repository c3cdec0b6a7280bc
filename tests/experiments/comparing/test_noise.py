import numpy as np
import pytest

from testbed.experiments.comparing import noise

AT = np.arange(120) / 2
IN_FAULT = ((AT >= 20) & (AT < 35)).astype(np.intp)


def p_of(*runs):
    return noise.paired_requests([noise.Differences(-1.0 * lost, AT, [IN_FAULT]) for lost in runs])


@pytest.mark.parametrize(
    ("t", "freedom", "p"), [(12.706, 1, 0.05), (4.604, 4, 0.01), (2.042, 30, 0.05), (0, 3, 1)]
)
def test_students_tails_match_the_tables(t, freedom, p):
    spread = np.r_[1, -1, np.zeros(freedom - 1)]
    error = spread.std(ddof=1) / np.sqrt(freedom + 1)
    assert noise.paired_runs(spread + t * error).p == pytest.approx(p, rel=2e-3)


def test_the_interval_of_a_mean():
    assert noise.mean_interval([1, 2, 3]) == pytest.approx((-0.484, 4.484), abs=1e-3)


def test_holm_steps_down_and_skips_tests_that_could_not_succeed():
    assert noise.holm([0.04, 0.01, 0.03, 0.5], [0, 0, 0, 0.5]) == pytest.approx([0.06, 0.03, 0.06, 1])


def test_as_many_failures_count_when_scattered_or_in_a_fault_but_not_as_one_stray_burst():
    scattered = np.isin(np.arange(120), np.random.default_rng(0).choice(120, 30, replace=False))
    stray = p_of((AT >= 40) & (AT < 55))
    assert max(p_of(scattered).p, p_of(IN_FAULT).p, stray.p_if_independent) < 1e-4
    assert stray.p > 0.1


def test_a_burst_that_comes_in_each_of_five_runs_counts_and_one_in_a_single_run_does_not():
    assert p_of(*[(AT >= 35) & (end > AT) for end in (41, 42, 43, 42, 41)]).p < 1e-3
    assert p_of(IN_FAULT, AT < 0, AT < 0).p > 0.2


def test_false_alarms_stay_rare_among_bursts_that_fool_the_usual_test():
    random = np.random.default_rng(1)

    def stalls():
        starts = random.uniform(0, 60, (random.poisson(2), 1))
        return ((starts <= AT) & (starts + random.exponential(4, starts.shape) > AT)).any(axis=0) * 1.0

    found = [p_of(stalls() - stalls()) for _ in range(1000)]
    assert np.mean([e.sign < 0 and e.p <= 0.05 for e in found]) < 0.05
    assert np.mean([e.sign < 0 and e.p_if_independent <= 0.05 for e in found]) > 0.2
