"""How many cores a service's threads are given, from made-up readings of /proc."""

from itertools import count
from types import SimpleNamespace

import pytest

from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.hardware.pacing import demand, scan

BURST = 0.004


class Threads:
    def __init__(self, monkeypatch, processes):
        """`processes` gives each thread's process."""
        self.processes, self.now, self.reads, self.runnable = dict(enumerate(processes)), 0, 0, ()
        self.cpu, self.sleeps = [0] * len(processes), [0] * len(processes)
        for module in (demand, scan):
            monkeypatch.setattr(module, "read_thread", self.read)
        monkeypatch.setattr(scan, "members", lambda *_: set(self.processes))
        self.demand, self.scan = demand.Demand(), scan.Scan(Cgroup("none", unified=True))

    def read(self, thread, name):
        self.reads += 1
        if name == "schedstat":
            return b"%d 0 0" % self.cpu[thread]
        state, about = (
            b"R" if thread in self.runnable else b"S",
            (self.processes[thread], self.sleeps[thread]),
        )
        return b"Name:\tx\nState:\t%b\nTgid:\t%d\nvoluntary_ctxt_switches:\t%d\n" % (state, *about)

    def _run(self, ran, slept=(), runnable=None):
        self.now, self.reads, self.runnable = self.now + 0.02, 0, ran if runnable is None else runnable
        for thread in ran:
            self.cpu[thread] += BURST * 1e9 / len(ran)
            self.sleeps[thread] += thread in slept

    def look(self, ran, slept=(), runnable=None, inferring=()):
        self._run(ran, slept, runnable)
        return self.demand.look(BURST * bool(ran), self.now, ran, inferring)

    def find(self, ran):
        self._run(ran)
        return self.scan.ran(BURST, self.now)


@pytest.mark.parametrize(
    ("processes", "slept", "cores"),
    [((1, 1), (), 2), ((1, 1), (1,), 1), ((1, 1), (0, 1), 1), ((1, 2), (0, 1), 2)],
)
def test_threads_that_take_turns_share_a_core(monkeypatch, processes, slept, cores):
    threads = Threads(monkeypatch, processes)
    threads.look((0, 1))
    assert (threads.look((0, 1), slept).cores, threads.look(()).runnable) == (cores, 0)


def test_a_models_threads_each_have_a_core_though_they_sleep_between_layers(monkeypatch):
    threads, pool = Threads(monkeypatch, [1] * 4), (0, 1, 2, 3)
    threads.look(pool, inferring=pool)
    assert threads.look((0, 1), slept=pool, runnable=(2,), inferring=pool) == (1, 4, 4)


def test_workers_that_run_a_model_in_turn_are_no_pool(monkeypatch):
    threads, workers = Threads(monkeypatch, [1] * 2), (0, 1)
    threads.look((0,), inferring=workers)
    threads.look((0,), slept=(0,), runnable=(), inferring=workers)
    assert threads.look((1,), inferring=workers).cores == 1


def test_idle_threads_are_never_read(monkeypatch):
    threads = Threads(monkeypatch, [1] * 200)
    assert (threads.look((0, 150)).cores, threads.reads) == (2, 2)


def test_without_samples_idle_threads_are_read_only_when_one_of_them_wakes(monkeypatch):
    threads = Threads(monkeypatch, [1] * 200)
    threads.find((0,))
    assert (threads.find((0,)), threads.reads) == ({0}, 1)
    assert (threads.find((0, 150)), threads.find((0, 150)), threads.reads) == ({0, 150}, {0, 150}, 2)


@pytest.mark.parametrize(("scan_seconds", "loses_track"), [(0.0001, False), (10, True)])
def test_work_by_threads_that_it_had_no_time_to_find_is_owned_up_to(monkeypatch, scan_seconds, loses_track):
    threads = Threads(monkeypatch, [1] * 200)
    monkeypatch.setattr(scan, "time", SimpleNamespace(thread_time=count(step=scan_seconds).__next__))
    for woken in range(200):
        threads.find((woken,))
    assert threads.scan.loses_track == loses_track
