"""The link model, on a fake clock."""

import math
from itertools import accumulate, groupby
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.rig.network import shaper as shaper_module
from testbed.rig.network.pace import Opportunities, Steps
from testbed.rig.network.radio import Radio
from testbed.rig.network.shaper import Shaper
from testbed.wire.links import RadioSettings, ShaperSettings

EXACT = 1e-6
shares = st.sampled_from([0, 0, 0.05, 0.5, 1])
shapes = st.builds(
    lambda **fields: ShaperSettings(**fields),  # Given a named tuple, Hypothesis would draw every field.
    rate=st.none() | st.floats(1e3, 1e9),
    delay=st.floats(0, 2),
    jitter=st.just(0) | st.floats(0, 1),
    loss=shares,
    burst=st.sampled_from([1, 4]),
    reorder=shares,
    duplicate=shares,
    queue=st.integers(1, 50),
)
outages = st.sampled_from([None, None, "drop", "reject", "hold"])
# Each packet's wait after the one before, and its size.
traffic = st.lists(st.tuples(st.just(0) | st.floats(0, 0.5), st.integers(28, 1500)), min_size=1, max_size=60)
any_speed = settings(deadline=None, derandomize=True)


def shaper_with(shape, seed="0", **traces):
    shaper = Shaper(seed, traces)
    shaper.change(shape, 0)
    return shaper


def packet(number, size=100):
    return number.to_bytes(4).ljust(size, b"\0")


def run_until(shaper, end=math.inf):
    """The time, number and size of each delivery, for a caller that is never late."""
    deliveries = []
    while (now := shaper.next_event()) <= end and now < math.inf:
        deliveries += [(now, int.from_bytes(each[:4]), len(each)) for each in shaper.deliver(now)]
    return deliveries


def play(shaper, packets):
    """When each packet was offered, and the deliveries."""
    offered, deliveries = list(accumulate(wait for wait, _ in packets)), []
    for number, (now, (_, size)) in enumerate(zip(offered, packets, strict=True)):
        deliveries += run_until(shaper, now)
        shaper.offer(packet(number, size), now)
    return offered, deliveries + run_until(shaper)


def times(deliveries):
    return [time for time, _, _ in deliveries]


@any_speed
@given(shapes, traffic)
def test_never_above_the_rate(shape, packets):
    """Over any stretch of time, give or take what jitter can bunch together."""
    shape = shape._replace(rate=shape.rate or 1e5, reorder=0)
    _, deliveries = play(shaper_with(shape), packets)
    for first, (start, _, _) in enumerate(deliveries):
        bits = 0
        for end, _, size in deliveries[first + 1 :]:
            bits += size * 8
            assert bits / shape.rate <= end - start + 2 * shape.jitter + EXACT


@any_speed
@given(shapes, traffic)
def test_never_before_the_delay(shape, packets):
    offered, deliveries = play(shaper_with(shape), packets)
    for time, number, size in deliveries:
        least = size * 8 / (shape.rate or math.inf) + max(0, shape.delay - shape.jitter)
        assert time >= offered[number] + least - EXACT


@any_speed
@given(
    st.lists(st.tuples(shapes, outages, shares, traffic), min_size=1, max_size=4),
    st.booleans(),
    st.booleans(),
)
def test_through_any_changes_packets_keep_their_order_unless_asked_and_are_all_accounted_for(
    phases, in_order, with_radio
):
    shaper, now, deliveries = Shaper("0"), 0.0, []
    shaper.radio = Radio(RadioSettings(2, 1, 1, 1, 400), 0) if with_radio else None
    for shape, outage, corrupt, packets in phases:
        asked = {"reorder": 0} if in_order else {"corrupt": corrupt}
        shaper.change(shape._replace(outage=outage, **asked), now)
        for wait, size in packets:
            deliveries += run_until(shaper, now := now + wait)
            shaper.offer(packet(shaper.offered_packets, size), now)
            entered = shaper.offered_packets + shaper.altered["duplicated"]
            assert entered == len(deliveries) + shaper.dropped.total() + shaper.packets_inside
    shaper.change(ShaperSettings(), now)
    deliveries += run_until(shaper)
    assert (shaper.packets_inside, shaper.delivered_packets) == (0, len(deliveries))
    assert entered == len(deliveries) + shaper.dropped.total()
    assert shaper.delivered_bytes == sum(size for _, _, size in deliveries)
    if in_order:
        numbers = [number for _, number, _ in deliveries]
        assert numbers == sorted(numbers)


@any_speed
@given(shapes, traffic)
def test_a_late_caller_gets_the_same_packets_and_is_told_how_late(shape, packets):
    offered, punctual = play(shaper_with(shape), packets)
    late = shaper_with(shape)
    for number, now in enumerate(offered):
        late.offer(packet(number, packets[number][1]), now)
    end = max([*times(punctual), *offered]) + 1
    assert [int.from_bytes(each[:4]) for each in late.deliver(end)] == [number for _, number, _ in punctual]
    assert late.late_total == pytest.approx(sum(end - time for time in times(punctual)))


@pytest.mark.parametrize("burst", [1, 4])
def test_the_seed_alone_decides_which_packets_are_lost(burst):
    def survivors(seed, wait=0.01, **others):
        shaper = shaper_with(ShaperSettings(loss=0.2, burst=burst, **others), seed)
        return {number for _, number, _ in play(shaper, [(wait, 100)] * 500)[1]}

    assert survivors("1") == survivors("1", 0.003, rate=1e6, jitter=0.1, reorder=0.3, duplicate=0.3)
    assert survivors("1") != survivors("2")


@pytest.mark.parametrize(("loss", "burst", "run"), [(0.02, 1, 1 / 0.98), (0.05, 8, 8), (0.9, 2, 9)])
def test_loss_has_its_share_and_its_run_length(loss, burst, run):
    """The last is too lossy for runs so short: the share holds, and the runs lengthen."""
    shaper, fates = shaper_with(ShaperSettings(loss=loss, burst=burst)), []
    for now in range(100_000):
        shaper.offer(b"x", now)
        fates.append(bool(shaper.deliver(now)))
    assert 1 - fmean(fates) == pytest.approx(loss, rel=0.1)
    assert fmean(len(list(lost)) for kept, lost in groupby(fates) if not kept) == pytest.approx(run, rel=0.1)


def test_a_deep_queue_turns_load_into_delay():
    def last_wait(queue):
        offered, deliveries = play(shaper_with(ShaperSettings(rate=120e3, queue=queue)), [(0.05, 1500)] * 400)
        return max(time - offered[number] for time, number, _ in deliveries)

    assert (last_wait(5), last_wait(100)) == pytest.approx((0.5, 10), abs=0.051)


def test_reordering_holds_back_its_share():
    shaper = shaper_with(ShaperSettings(rate=1e6, delay=0.05, reorder=0.1))
    numbers = [number for _, number, _ in play(shaper, [(0.002, 100)] * 5000)[1]]
    overtaken = sum(number < latest for number, latest in zip(numbers, accumulate(numbers, max), strict=True))
    assert overtaken == pytest.approx(shaper.altered["reordered"], abs=2) == pytest.approx(500, rel=0.15)


def test_a_gap_in_a_trace_does_not_lengthen_reordering():
    shaper = shaper_with(ShaperSettings(trace="t", reorder=1), t=Steps([10, 20], [0, 1e6], None))
    assert times(play(shaper, [(0, 125)])[1]) == pytest.approx([10.006])


def test_corruption_flips_one_bit():
    shaper = shaper_with(ShaperSettings(corrupt=1))
    for _ in range(200):
        shaper.offer(bytes(40), 0)
    assert [int.from_bytes(each).bit_count() for each in shaper.deliver(0)] == [1] * 200


def test_a_change_of_rate_takes_effect_within_a_packet():
    shaper = shaper_with(ShaperSettings(rate=8000))
    for number in range(2):
        shaper.offer(packet(number, 1000), 0)
    shaper.change(ShaperSettings(rate=80_000), 0.5)
    assert times(run_until(shaper)) == pytest.approx([0.55, 0.65])


@pytest.mark.parametrize(
    ("mode", "expected", "dropped"),
    [
        ("drop", [3], {"outage": 4}),
        ("reject", [3], {"outage": 4}),
        ("hold", [3, 12.5, 13.5, 14.5], {"queue": 1}),
    ],
)
def test_an_outage_spares_what_is_on_its_way_and_drops_or_holds_the_rest(mode, expected, dropped):
    shape = ShaperSettings(rate=8000, delay=2, queue=3)
    shaper = shaper_with(shape)
    for number in range(3):
        shaper.offer(packet(number, 1000), 0)
    shaper.change(shape._replace(outage=mode), 1.5)
    for number in (3, 4):
        shaper.offer(packet(number, 1000), 2)
    assert shaper.capacity(2) == 0
    during = run_until(shaper, 10)
    shaper.change(shape, 10)
    assert times(during + run_until(shaper)) == pytest.approx(expected)
    assert +shaper.dropped == dropped


def test_too_many_packets_on_their_way_are_counted_as_overrun(monkeypatch):
    monkeypatch.setattr(shaper_module, "MOST_IN_FLIGHT", 10)
    shaper = shaper_with(ShaperSettings(delay=5))
    assert len(play(shaper, [(0.01, 100)] * 25)[1]) == 10
    assert shaper.dropped == {"overrun": 15}


def test_a_trace_can_set_the_delay_of_a_shaper_whose_rate_is_fixed():
    shaper = shaper_with(ShaperSettings(delay=9, delay_trace="t"), t=Steps([1, 2], [0, 1], [0.2, 0.6]))
    assert times(play(shaper, [(0.5, 100), (1, 100)])[1]) == pytest.approx([0.6, 1.8])


@any_speed
@given(
    st.lists(st.integers(0, 300), min_size=1, max_size=30).filter(any), st.sampled_from([0, 5e3, 3e7 + 0.1])
)
def test_a_saturated_shaper_uses_every_chance_of_a_looping_trace(milliseconds, uptime):
    chances = sorted(ms / 1000 for ms in milliseconds)
    trace = Opportunities(chances)
    trace.restart(uptime)
    shaper = shaper_with(ShaperSettings(trace="t"), t=trace)
    _, deliveries = play(shaper, [(uptime + 0.0005, 1500)] + [(0, 1500)] * 99)
    looped = [loop * chances[-1] + chance for loop in range(101) for chance in chances]
    expected = [chance for chance in looped if chance > 0.0005][:100]
    assert [time - uptime for time in times(deliveries)] == pytest.approx(expected, abs=EXACT)
