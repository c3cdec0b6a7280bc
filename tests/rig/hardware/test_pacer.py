"""How many cores a group's threads are given, from made-up readings of /proc."""

from itertools import count
from types import SimpleNamespace

import pytest

from testbed.rig.hardware import demand
from testbed.rig.hardware.cgroups import Cgroup


class Threads:
    def __init__(self, monkeypatch, processes):
        """`processes` gives each thread's process."""
        self.processes, self.now, self.reads = dict(enumerate(processes)), 0, 0
        self.cpu, self.sleeps, self.running = [0] * len(processes), [0] * len(processes), ()
        monkeypatch.setattr(demand, "_read", self.read)
        monkeypatch.setattr(demand, "members", lambda *_: set(self.processes))
        self.demand = demand.Demand(Cgroup("none", unified=True))

    def read(self, thread, name):
        self.reads += 1
        if name == "schedstat":
            return b"%d 0 0" % self.cpu[thread]
        state, about = b"R" if thread in self.running else b"S", (self.processes[thread], self.sleeps[thread])
        return b"Name:\tx\nState:\t%b\nTgid:\t%d\nvoluntary_ctxt_switches:\t%d\n" % (state, *about)

    def tick(self, running, slept=()):
        self.now, self.running, self.reads = self.now + 1, running, 0
        for thread in running:
            self.cpu[thread] += 1_000_000
            self.sleeps[thread] += thread in slept
        return self.demand.count(0.001 * len(running), self.now)


@pytest.mark.parametrize(
    ("processes", "slept", "cores"),
    [((1, 1), (), 2), ((1, 1), (1,), 1), ((1, 1), (0, 1), 1), ((1, 2), (0, 1), 2)],
)
def test_threads_that_take_turns_share_a_core(monkeypatch, processes, slept, cores):
    threads = Threads(monkeypatch, processes)
    threads.tick((0, 1))
    assert (threads.tick((0, 1), slept), threads.tick(())) == (cores, 0)


def test_idle_threads_are_read_only_when_one_of_them_wakes(monkeypatch):
    threads = Threads(monkeypatch, [1] * 200)
    threads.tick((0,))
    assert (threads.tick((0,)), threads.reads) == (1, 2)
    assert (threads.tick((0, 150)), threads.tick((0, 150)), threads.reads) == (2, 2, 4)


@pytest.mark.parametrize(("scan_seconds", "loses_track"), [(0.001, False), (10, True)])
def test_work_by_threads_that_it_had_no_time_to_find_is_owned_up_to(monkeypatch, scan_seconds, loses_track):
    threads = Threads(monkeypatch, [1] * 200)
    monkeypatch.setattr(demand, "time", SimpleNamespace(thread_time=count(step=scan_seconds).__next__))
    for woken in range(200):
        threads.tick((woken,))
    assert threads.demand.loses_track == loses_track
