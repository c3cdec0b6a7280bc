"""How much of a board the site's other work leaves to a model."""

import math
from collections.abc import Collection

from testbed.rig.hardware.device import Device

_WINDOW = 0.25
_LEAST_SHARE = 0.25


class Crowding:
    def __init__(self, device: Device) -> None:
        self._device = device
        self.pressures: list[float] = []  # The share of each core that each `pressure` fault wants.
        self._last = device.last_work
        self._taken: dict[str, float] = {}  # The board's cores that each service has lately had.

    def _look(self) -> None:
        (then, before), (now, work) = self._last, (latest := self._device.last_work)
        if now - then >= _WINDOW:
            self._last = latest
            self._taken = {
                name: sum(work[name][kind] - before[name][kind] for kind in ("general", "inference"))
                / (now - then)
                for name in before
            }

    def share_left(self, threads: int | None, timed: Collection[str]) -> float:
        self._look()
        cores = self._device.hardware.cores or 1
        taken = sum(share for name, share in self._taken.items() if name not in timed) * self._device.heat
        free = min(1, (cores - taken) / (threads or cores))
        # While a fault's process wants a core, it has half of it.
        return max(_LEAST_SHARE, round(free, 2)) * math.prod(1 - share / 2 for share in self.pressures)
