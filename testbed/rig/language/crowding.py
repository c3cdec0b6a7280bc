"""How much of a board the site's other work leaves to a model."""

import math
from collections.abc import Collection

from testbed.rig.hardware.device import Device
from testbed.rig.hardware.usage import cpu_seconds

_WINDOW = 0.25
_LEAST_SHARE = 0.25


class Crowding:
    def __init__(self, device: Device) -> None:
        self._device = device
        self.pressures: list[float] = []  # The share of each core that each `pressure` fault wants.
        self._cpu: dict[str, float] = {}
        self._looked, self._taken = -math.inf, 0.0

    def _cores_taken(self, timed: Collection[str], now: float) -> float:
        """Of the board's, lately, by the services that are paced."""
        if now - self._looked >= _WINDOW:
            device = self._device
            cpu = {name: cpu_seconds(group) for name, group in device.services.items() if name not in timed}
            used = sum(seconds - self._cpu.get(name, seconds) for name, seconds in cpu.items())
            general = device.hardware.calibration.general if device.hardware.calibration else 1
            self._cpu, self._taken, self._looked = cpu, used * general / (now - self._looked), now
        return self._taken

    def share_left(self, threads: int | None, timed: Collection[str], now: float) -> float:
        cores = self._device.hardware.cores or 1
        free = min(1, (cores - self._cores_taken(timed, now)) / (threads or cores))
        # While a fault's process wants a core, it has half of it.
        return max(_LEAST_SHARE, round(free, 2)) * math.prod(1 - share / 2 for share in self.pressures)
