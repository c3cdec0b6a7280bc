"""The pacer's process: makes each site's cores as slow as its board's, and measures how they came out."""

import os
import select
import statistics
import sys
import threading
import time
from contextlib import suppress
from functools import partial

from testbed.rig.hardware.cgroups import read_small
from testbed.rig.hardware.pacing.clock import BoardClock, CoarseClock
from testbed.rig.hardware.pacing.probes import HostWatch, cpu_seconds
from testbed.rig.hardware.pacing.programs import Reader
from testbed.rig.hardware.pacing.sampler import Sampler
from testbed.rig.hardware.pacing.service import PacedService
from testbed.rig.hardware.pacing.site import PacedSite
from testbed.wire.channel import STDIN, Channel
from testbed.wire.pacer import Paced, PaceOrder, PacerSetup, SiteToPace

_LOOKING_SHARE = 0.05  # Of a core. On a slow host, or with many services, the pacer looks less often.
_LONGEST_TICK, _REVIEW = 0.1, 0.25
_MOST_REST = 20  # Times the cost of a look. Longer ticks save little, as most looks are then for bursts.
_TOGETHER = 0.2e-3  # Looks that are due this close to each other are made at once.
_CLOCK_MONOTONIC_COARSE = 6  # Its resolution is the kernel's own tick.
_NUDGING_SHARE = 0.03  # Of a core, for all cores together.
_NUDGES_A_ROUND = 100
# To tell kinds of code apart, and only to find threads. Neither divides a millisecond, which bursts last.
_SAMPLING_OF_CODE, _SAMPLING_OF_THREADS = 370e-6, 730e-6
_READS_A_SAMPLE = 30  # A slow host is sampled no more often than it can read a small file this many times.
_SLOW_READING = 50e-6  # A real processor takes a tenth of this, and an emulated one three times as much.
_FORGETTING = 2.0  # How often processes that have ended are forgotten, as their ids are used again.


def _hurry(priority: int = 2) -> None:
    """Puts the calling thread ahead of all ordinary ones, where that is allowed."""
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))


def _start_nudging(cpus: set[int]) -> None:
    """The kernel checks a quota only at its tick, often 4 ms, and on switching threads. So cause switches."""

    def nudge(cpu: int) -> None:
        os.sched_setaffinity(0, {cpu})
        _hurry()
        interval = 1e-3
        while True:
            began = time.thread_time()
            for _ in range(_NUDGES_A_ROUND):
                time.sleep(interval)
            cost = (time.thread_time() - began) / _NUDGES_A_ROUND
            interval = max(1e-3, cost * len(cpus) / _NUDGING_SHARE)

    if time.clock_getres(_CLOCK_MONOTONIC_COARSE) > 1.5e-3:
        for cpu in cpus:
            threading.Thread(target=nudge, args=(cpu,), daemon=True).start()


def _samplers(sites: list[SiteToPace], reading: float) -> list[Sampler]:
    wanted = _SAMPLING_OF_CODE if any(site["model"] for site in sites) else _SAMPLING_OF_THREADS
    cpus = {cpu for site in sites if site["slowed"] for cpu in site["cpus"]}
    try:
        return [Sampler(cpu, max(wanted, _READS_A_SAMPLE * reading)) for cpu in cpus]
    except OSError:
        return []


class Pacer:
    def __init__(self, setup: dict[str, SiteToPace]) -> None:
        self._host = HostWatch(is_needed=any(site["model"] for site in setup.values()))
        reading = min(cpu_seconds(lambda: read_small("/proc/self/schedstat")) for _ in range(20))
        clock = CoarseClock if reading > _SLOW_READING else BoardClock
        _hurry(1)  # The reader's thread inherits this. A busy service must not keep its own code unread.
        self._reader, now = Reader(), time.monotonic()
        self._sites = {
            name: PacedSite(site, self._host, self._reader, partial(clock, 1, now))
            for name, site in setup.items()
        }
        self._services = [service for site in self._sites.values() for service in site.services]
        self._samplers = _samplers(list(setup.values()), reading)
        self._sampled = {name for name, site in setup.items() if site["slowed"] and self._samplers}
        self._owners: dict[int, PacedService | None] = {}
        self._strangers: dict[int, tuple[float, float]] = {}
        self._least_tick, self._reviewed, self._forgotten = 0.0, now, now
        self._costs: list[float] = []  # Of each look since then.

    @property
    def next_look(self) -> float:
        return min(service.next_look for service in self._services)

    def obey(self, order: PaceOrder) -> Paced:
        return self._sites[order["site"]].obey(order, order["site"] in self._sampled)

    def look(self, now: float) -> None:
        working_cpu, began = self._deal_samples(now), time.thread_time()
        for name, site in self._sites.items():
            if due := [service for service in site.services if service.next_look <= now + _TOGETHER]:
                site.step(now, due, self._least_tick, name in self._sampled)
        self._costs.append(time.thread_time() - began)
        if self.next_look > now + 1e-3:  # Not while a burst is being timed.
            self._host.follow(now, working_cpu)
        if now > self._reviewed + _REVIEW:
            self._review(now)

    def _deal_samples(self, now: float) -> int | None:
        """Gives each service its own, and drops the rest. Returns a CPU on which one of them ran."""
        cpu = None
        for sampler in self._samplers:
            for sample in sampler.take():
                if service := self._owners.get(sample.process):
                    service.samples.append(sample)
                    cpu = sample.cpu
                    continue
                # A new process is seen before it joins its cgroup. So ask again, ever more seldom.
                first_seen, ask_at = self._strangers.get(sample.process, (now, now))
                if now >= ask_at and self._reader.ask(partial(self._find_owner, sample.process)):
                    self._strangers[sample.process] = first_seen, now + _REVIEW + (now - first_seen) / 2
        return cpu

    def _find_owner(self, process: int) -> None:
        groups = read_small(f"/proc/{process}/cgroup").decode(errors="replace").replace("\n", "/")
        self._owners[process] = next(
            (each for each in self._services if f"/{each.group.path}/" in groups), None
        )

    def _review(self, now: float) -> None:
        excess = sum(self._costs) / (now - self._reviewed) / _LOOKING_SHARE
        longest = min(_MOST_REST * statistics.median(self._costs), _LONGEST_TICK)
        self._least_tick = min(max(1e-3, self._least_tick) * max(excess, 0.8), longest)
        self._costs, self._reviewed = [], now
        if now > self._forgotten + _FORGETTING:
            self._forgotten = now
            for process in [each for each in self._strangers if not os.path.exists(f"/proc/{each}")]:
                del self._strangers[process]
                self._owners.pop(process, None)


def run(channel: Channel[PacerSetup, PaceOrder, Paced]) -> None:
    setup = channel.setup()["sites"]
    pacer = Pacer(setup)
    sys.setswitchinterval(2e-4)  # The reader must not keep a burst waiting.
    _start_nudging({cpu for site in setup.values() if site["slowed"] for cpu in site["cpus"]})
    _hurry()
    channel.ready()
    while True:
        if select.select([STDIN], [], [], max(0, pacer.next_look - time.monotonic()))[0]:
            channel.answer(pacer.obey)
        if (now := time.monotonic()) + _TOGETHER >= pacer.next_look:
            pacer.look(now)


if __name__ == "__main__":
    run(Channel())
