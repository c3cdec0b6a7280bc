"""Shares a board's cores among a site's services, and keeps the site's totals."""

from collections.abc import Callable
from dataclasses import replace

from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.hardware.pacing.clock import BoardClock
from testbed.rig.hardware.pacing.probes import HostWatch
from testbed.rig.hardware.pacing.programs import Reader
from testbed.rig.hardware.pacing.service import PacedService, Sharing, Totals
from testbed.spec.board import board_seconds
from testbed.spec.work import Code
from testbed.wire.pacer import Paced, PaceOrder, SiteToPace

_SHORTEST_TICK, _TICK = 0.002, 0.005
# Sampling cannot tell less than this from noise, in a half-second window.
_STARVATION_FLOOR = 0.05
_TOLERANCE = 1.25
# A site that rests for a fifth of the time can go ahead of the host's other work without holding it up.
_SLOWDOWN_TO_GO_FIRST, _WEIGHT = 1.25, 20


class PacedSite:
    def __init__(
        self, setup: SiteToPace, host: HostWatch, reader: Reader, clock: Callable[[], BoardClock]
    ) -> None:
        self._setup, self._host, self._model = setup, host, setup["model"]
        self._group = Cgroup(setup["path"], setup["unified"])
        self._named = {
            name: PacedService(
                Cgroup(service["path"], setup["unified"]), service["work"], self._model and reader, clock()
            )
            for name, service in setup["services"].items()
        }
        self.services = list(self._named.values())
        self._other_work = None
        if setup["other_work"]:
            self._other_work = PacedService(
                Cgroup(setup["other_work"], setup["unified"]), None, None, clock()
            )
            self.services.append(self._other_work)
        self._totals, self._reported = Totals(), Totals()
        self._starved = self._behind = 0.0
        self._weight = 1
        self._sharing = Sharing(self._price, self._cores_for, setup["cores"], len(setup["cpus"]))
        self._heat(1)

    def _heat(self, heat: float) -> None:
        sharing, general = self._sharing, self._price(Code.GENERAL, None, 1) * heat
        sharing.heat = heat
        sharing.is_slowed |= general > 1 or self._model is not None
        self._wanted_tick = (
            min(max(_SHORTEST_TICK, general / 1000), _TICK) if sharing.is_slowed else 2 * _TICK
        )
        self._keep_weight()
        for service in self.services if sharing.is_slowed else ():
            service.rest_at(general, self._wanted_tick)

    def _price(self, code: Code, runtime: str | None, cores: float) -> float:
        if (model := self._model) is None:
            return self._setup["slowdown"] / cores
        then, now = model["probed"], self._host.probed
        drift = (
            then["general"] / now["general"] if code is Code.GENERAL else then["inference"] / now["inference"]
        )
        return board_seconds(code, runtime, cores, model["ratios"]) * drift

    def _cores_for(self, threads: int) -> float:
        """Threads share the cores as equals. The other work of a fault has one thread on every core."""
        cores, other = self._setup["cores"], self._other_work
        wanted = max(threads, sum(service.cores for service in self._named.values()))
        return threads / (max(1, wanted / cores) + bool(other and other.cores))

    def step(self, now: float, ran: list[PacedService], least_tick: float, is_sampled: bool) -> None:
        """Paces those services, whose time has come."""
        cores, sharing = self._setup["cores"], self._sharing
        for service in ran:
            service.look(now, 2 * cores, is_sampled)
        sharing.tick = max(self._wanted_tick, least_tick)
        sharing.crowding = max(1, min(cores, sum(each.cores for each in self.services)) / sharing.cpus)
        for service in ran:
            if service is self._other_work:
                service.pace(now, self._sharing_of_other_work(), Totals())
            else:
                service.pace(now, sharing, self._totals)

    def _sharing_of_other_work(self) -> Sharing:
        cores = self._setup["cores"]
        left = cores - sum(self._cores_for(each.cores) for each in self._named.values())
        return replace(self._sharing, cores_for=lambda _: max(left, 0.1))

    def obey(self, order: PaceOrder, is_sampled: bool) -> Paced:
        for name, service in self._named.items():
            was, service.occupies = service.occupies, order["occupied"].get(name)
            if was is not None and service.occupies is None:
                service.rest_at(self._price(Code.GENERAL, None, 1) * order["heat"], self._sharing.tick)
        if order["heat"] != self._sharing.heat:
            self._heat(order["heat"])
        self._keep_weight()
        self._account_for_delay()
        works = [service.work for service in self.services]
        occupied = sum(work["occupied"] for work in works)
        return Paced(
            busy=self._totals.busy + occupied,
            worked=sum(work["general"] + work["inference"] for work in works) + occupied,
            starved=self._starved,
            behind=self._behind,
            services=dict(zip(self._named, works, strict=False)),
            busy_by_service={name: service.busy for name, service in self._named.items()},
            resets=sum(service.quota.resets for service in self.services),
            loses_track=self._setup["cores"] > 1 and any(each.scan.loses_track for each in self.services),
            is_sampled=is_sampled,
            probed=self._host.probed if self._model else None,
        )

    def _keep_weight(self) -> None:
        slowest = max(self._price(code, None, 1) for code in (Code.GENERAL, Code.UNSEEN)) * self._sharing.heat
        weight = _WEIGHT if slowest >= _SLOWDOWN_TO_GO_FIRST else 1
        if weight > 1 or self._weight > 1:  # Each time, in case something has reset it.
            name, unit = ("cpu.weight", 100) if self._group.unified else ("cpu.shares", 1024)
            self._group.write(name, unit * weight)
        self._weight = weight

    def _account_for_delay(self) -> None:
        """Puts the time that the work took beyond the board's down to the host's speed, or its other work."""
        busy, due, least = (now - vars(self._reported)[name] for name, now in vars(self._totals).items())
        self._reported = replace(self._totals)
        self._behind += max(0, min(busy, least * _TOLERANCE) - due)
        self._starved += max(0, busy - max(due, least) * _TOLERANCE - _STARVATION_FLOOR)
