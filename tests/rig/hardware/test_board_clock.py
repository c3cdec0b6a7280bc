"""When jobs end, on a made-up host whose kernel enforces quotas half a millisecond late."""

from statistics import mean

import pytest

from testbed.rig.hardware.pacing.clock import BoardClock, Burst, CoarseClock

TICK, HOLD, LATE, STEP = 0.004, 0.04, 0.0005, 0.00005


class Host:
    def __init__(self, stretch, clock=BoardClock, tick=TICK):
        """`stretch` is the board's seconds for one of the host's CPU time."""
        self.stretch, self.now, self.clock = stretch, 0, clock(stretch, 0)
        self.tick, self.next_look, self.allowance, self.quota = tick, 0, None, 0
        self.allow(self.clock.allowance_at_rest(tick))
        self.used = self.spun = self.busy = 0
        self.bursts = []

    def allow(self, allowance):
        if allowance and not (allowance == self.allowance and allowance.every < 1):
            self.allowance, self.quota = allowance, allowance.seconds + LATE
            self.refill = self.now + allowance.every

    def pass_a_moment(self, lanes, spinning=0, is_starved=False):
        """Returns the work done."""
        if self.now >= self.refill:
            self.quota, self.refill = self.allowance.seconds, self.refill + self.allowance.every
        used = min(lanes * STEP, self.quota) * (not is_starved)
        self.now, self.quota = self.now + STEP, self.quota - used
        self.used, self.spun = self.used + used, self.spun + used * spinning
        if self.now >= self.next_look:
            burst = Burst(self.used, self.spun, (self.used - self.spun) * self.stretch, lanes)
            step = self.clock.step(self.now, burst, self.tick, HOLD)
            self.allow(step.allow)
            self.bursts.append(self.used)
            self.next_look, self.busy, self.used, self.spun = (
                self.now + step.wait,
                self.busy + step.busy,
                0,
                0,
            )
        return used * (1 - spinning)

    def wait(self, seconds, lanes=0):
        for _ in range(round(seconds / STEP)):
            self.pass_a_moment(lanes, spinning=1)

    def time_job(self, work, lanes=1, spinning=0, starved_for=0):
        began = self.now
        while work > 1e-9:
            work -= self.pass_a_moment(lanes, spinning, 0.01 < self.now - began < 0.01 + starved_for)
        return self.now - began


def mean_ratio(host, work, between=0, **how):
    ratios = []
    for number in range(20):
        host.wait(0.1 + number * 0.00037, between)
        size = work * (0.9 + number / 100)
        ratios.append(host.time_job(size, **how) / (size * host.stretch))
    return mean(ratios)


@pytest.mark.parametrize("stretch", [2, 10, 30])
@pytest.mark.parametrize(("work", "lanes"), [(0.006, 1), (0.03, 1), (0.03, 2)])
def test_a_job_ends_when_the_boards_would(stretch, work, lanes):
    assert mean_ratio(Host(stretch), work, lanes=lanes) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("work", "lanes"), [(0.02, 1), (0.2, 2)])
def test_a_pacer_that_can_seldom_look_leaves_the_bursts_to_the_kernel(work, lanes):
    assert mean_ratio(Host(4, CoarseClock, tick=0.1), work, lanes=lanes) == pytest.approx(1, abs=0.12)


def test_spinning_within_a_job_costs_nothing():
    assert mean_ratio(Host(8), 0.02, lanes=2, spinning=0.6) == pytest.approx(1, abs=0.1)


def test_spinning_between_jobs_earns_nothing_and_is_not_work():
    host = Host(8)
    host.time_job(0.01, lanes=2)
    assert mean_ratio(host, 0.01, between=2, lanes=2) == pytest.approx(1, abs=0.15)
    assert host.busy == pytest.approx(21 * 0.08, rel=0.2)


def test_time_that_the_host_took_away_is_made_up():
    assert Host(4).time_job(0.1, starved_for=0.04) == pytest.approx(0.4, rel=0.03)


def test_a_host_that_is_too_slow_holds_nothing_back():
    assert Host(0.5).time_job(0.1) == pytest.approx(0.1, rel=0.02)


def test_bursts_grow_with_the_job_but_no_pause_outgrows_its_limit():
    host = Host(5)
    host.time_job(0.5)
    assert host.bursts[1] < 0.002 < HOLD / 5 <= max(host.bursts) < 1.3 * HOLD / 5
