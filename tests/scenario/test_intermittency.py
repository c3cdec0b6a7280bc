from itertools import pairwise
from random import Random
from statistics import median

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.spec.intermittency import generate_outages
from tests.support.wires import link_condition

ROUNDING = 0.002


def test_the_same_seed_gives_the_same_outages():
    def outages(seed):
        condition = link_condition({"profile": "3G intermittent"}, seed=seed, duration="1h")
        return [(fault.start, fault.end) for fault in condition.faults]

    assert outages(1) == outages(1) != outages(2)
    assert len(outages(1)) > 3


@settings(deadline=None, derandomize=True)
@given(
    st.integers(), st.floats(1, 5000), st.lists(st.tuples(st.floats(0, 0.99), st.floats(0, 0.3)), max_size=3)
)
def test_the_first_comes_early_and_all_keep_clear_of_each_other_and_of_declared_faults(
    seed, duration, faults
):
    declared = [(start * duration, (start + length) * duration) for start, length in faults]
    outages, clear = generate_outages(Random(seed), duration, declared)
    assert 0 < outages[0][0] <= duration / 2 + ROUNDING
    assert all(start < end < duration and end - start <= duration / 4 + ROUNDING for start, end in outages)
    assert all(earlier[1] < later[0] for earlier, later in pairwise(outages))
    assert clear or declared
    if clear:
        assert all(end < begins or start > ends for start, end in outages for begins, ends in declared)


def test_a_long_run_matches_the_logs_that_the_model_was_fitted_to():
    hours = 150
    outages, _ = generate_outages(Random(0), hours * 3600, [])
    lengths = sorted(end - start for start, end in outages)
    assert len(outages) / hours == pytest.approx(14.9, rel=0.06)
    assert median(lengths) == pytest.approx(10.5, rel=0.1)
    assert lengths[len(lengths) * 9 // 10] == pytest.approx(41, rel=0.1)
