import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.rig.network.pace import Opportunities, Steps


def test_small_packets_share_a_chance_and_a_packet_may_span_two():
    trace = Opportunities([0.01, 0.02, 0.03, 0.1])
    assert [trace.finish(0.001, size) for size in (500, 500, 600, 1400, 1)] == [0.01, 0.01, 0.02, 0.02, 0.03]


def test_an_unused_chance_is_lost():
    trace = Opportunities([0.01, 0.02, 0.03, 0.1])
    assert trace.finish(0.001, 100) == 0.01
    assert trace.finish(0.031, 100) == 0.1
    assert trace.finish(0.101, 100) == pytest.approx(0.11)


def test_a_trace_of_one_millisecond_is_twelve_megabits():
    assert Opportunities([0.001]).capacity(7.0005) == pytest.approx(12e6)


def test_before_its_origin_a_trace_plays_its_end():
    chances, steps = Opportunities([1, 8, 10]), Steps([8, 10], [0, 8000], None)
    chances.restart(100)
    steps.restart(100)
    assert (chances.finish(95, 1500), steps.finish(95, 1000)) == pytest.approx((98, 99))


def test_steps_wait_out_a_gap_and_loop():
    trace = Steps([1, 3, 4], [8000, 0, 16_000], None)
    assert [trace.finish(0.5, size) for size in (500, 1500, 3000)] == pytest.approx([1, 3.5, 4.5])
    assert [trace.capacity(now) for now in (0, 1, 3.5, 5)] == [8000, 0, 16_000, 0]


@settings(deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from([0, 800, 5000, 1e6]), min_size=1, max_size=6).filter(any),
    st.floats(0, 20),
    st.integers(28, 1500),
)
def test_a_packet_takes_exactly_its_bits_of_a_stepped_trace(rates, start, size):
    end = Steps(list(range(1, len(rates) + 1)), rates, None).finish(start, size)
    seconds = range(int(start), int(end) + 1)
    bits = sum((min(end, t + 1) - max(start, t)) * rates[t % len(rates)] for t in seconds)
    assert bits == pytest.approx(size * 8, abs=0.01)
