"""What happened on each site: its services' starts and ends, its limits, and what it used."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from testbed.history.devices import LimitsEvent, UsageEvent
from testbed.history.events import PhaseEvent, ServiceEvent
from testbed.history.generations import GenerationEvent
from testbed.scoring.recording.tables import SampleTables, Table, Times

_OPTIONAL = ("reread", "uncharged", "busy", "worked", "behind", "slowdown", "probe", "product_probe")
_WORK = ("cpu", "general", "inference", "occupied")
_BY_SERVICE = ("t", "cpu", "throttled", "busy", "memory", "reread")
_USAGE = ("t", "memory", "peak", "anon", "cached", "major_faults", "cpu", "starved", *_OPTIONAL)


@dataclass(frozen=True)
class Sites:
    services: list[ServiceEvent]  # Up to the teardown, which stops them all.
    limits: dict[str, LimitsEvent]
    usage: dict[str, Table]
    stopped: float | None  # The `t` at which the teardown began.
    generations: list[GenerationEvent]
    work: dict[str, Table]  # Of each service that was paced by its kinds of code.
    runtimes: dict[str, str | None]
    by_service: dict[str, Table]  # Where no pacer watched, `busy` is `cpu`.

    @property
    def emulated(self) -> bool:
        return any(limits["emulated"] for limits in self.limits.values())

    def memory_budgets(self) -> Iterator[tuple[str, int, Table]]:
        """Each sampled site that has a limit, what its services may hold, and its usage."""
        for site, limits in self.limits.items():
            if limits["memory"] and site in self.usage:
                yield site, limits["memory"] - limits.get("reserved", 0), self.usage[site]


def on_the_board(cpu: Times, worked: Times, limits: LimitsEvent | None) -> Times:
    """The seconds for which the board's cores had worked by each sample. Saved runs may have only `cpu`."""
    return worked if worked.any() else cpu * ((limits and limits["slowdown"]) or 1)


def under_load(usage: Table, column: str) -> Table:
    """What a counter gained in each sample after time zero."""
    gains: Table = np.diff(usage[column], prepend=usage[column][0])[usage["t"] > 0]
    return gains


class SiteReader:
    def __init__(self) -> None:
        self._services: list[ServiceEvent] = []
        self._limits: dict[str, LimitsEvent] = {}
        self._usage = SampleTables(_USAGE)
        self._work = SampleTables(("t", *_WORK))
        self._by_service = SampleTables(_BY_SERVICE)
        self._runtimes: dict[str, str | None] = {}
        self._stopped: float | None = None
        self._generations: list[GenerationEvent] = []

    def add_generation(self, event: GenerationEvent) -> None:
        if missing := GenerationEvent.__required_keys__ - event.keys():
            raise KeyError(missing)
        self._generations.append(event)

    def add(self, event: ServiceEvent | LimitsEvent | UsageEvent | PhaseEvent) -> None:
        if event["type"] == "usage":
            sample = [event["t"], event["memory"], event["memory_peak"], event["memory_anon"]]
            sample += [event["memory_file"], event["major_faults"], event["cpu"], event["starved"]]
            self._usage.add(event["site"], sample + [cast(float, event.get(name, 0)) for name in _OPTIONAL])
            for service, work in event.get("services", {}).items():
                self._work.add(service, [event["t"], *(cast(float, work.get(name)) for name in _WORK)])
                self._runtimes[service] = work["runtime"]
            for service, used in event.get("by_service", {}).items():
                times = used["cpu"], used["throttled"], used.get("busy", used["cpu"])
                self._by_service.add(service, [event["t"], *times, used["memory"], used["reread"]])
        elif event["type"] == "limits":
            self._limits[event["site"]] = event
        elif event["type"] == "phase":
            self._stopped = event["t"] if event["phase"] == "stopping" else None
        elif self._stopped is None or event["event"] == "oom_killed":
            self._services.append(event)

    def finish(self, zero: float) -> Sites:
        usage, work = self._usage.finish(zero), self._work.finish(zero)
        return Sites(
            self._services,
            self._limits,
            usage,
            self._stopped,
            self._generations,
            work,
            self._runtimes,
            self._by_service.finish(zero),
        )
