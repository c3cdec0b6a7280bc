"""How slow a site's cores really were, and whether the host kept the speed at which it was calibrated."""

from collections.abc import Iterator

import numpy as np

from testbed.scoring.recording import Recording
from testbed.spec.hardware import Calibration

_LEAST_BUSY = 0.5  # The pacer looks every 10 ms, so this is 50 looks.
_MISS, _DRIFT, _UNTRUSTED_DRIFT = 0.15, 1.25, 2.0


def _calibration(recording: Recording, site: str) -> Calibration | None:
    hardware = recording.condition.sites[site].hardware
    is_paced = site in recording.sites.limits and not recording.sites.limits[site]["emulated"]
    return hardware.calibration if hardware and is_paced else None


def achieved_slowdown(recording: Recording, site: str) -> float | None:
    usage, limits = recording.sites.usage.get(site), recording.sites.limits.get(site)
    if usage is None or limits is None or (limits["slowdown"] or 1) <= 1:
        return None
    counted = (usage["t"][1:] > 0) & (usage["slowdown"][:-1] == limits["slowdown"])
    busy, cpu = (np.diff(usage[column])[counted].sum() for column in ("busy", "cpu"))
    return round(float(busy / cpu), 2) if busy >= _LEAST_BUSY and cpu > 0 else None


def slowdown_range(recording: Recording, site: str) -> tuple[float, float] | None:
    if (calibration := _calibration(recording, site)) is None:
        return None
    factors = [calibration.general, calibration.inference or calibration.general]
    return min(factors), max(factors)


def host_speed(recording: Recording, site: str) -> float | None:
    calibration, usage = _calibration(recording, site), recording.sites.usage.get(site)
    if calibration is None or usage is None:
        return None
    probes = usage["probe"][(usage["t"] > 0) & (usage["probe"] > 0)]
    return round(calibration.probe / float(np.median(probes)), 2) if len(probes) >= 5 else None


def _drift(speed: float | None, limit: float) -> str | None:
    if speed is None or 1 / limit <= speed <= limit:
        return None
    how = "faster" if speed > 1 else "slower"
    return (
        f"this host ran at {speed:.0%} of its calibrated speed, so the device came out {how} than it should"
    )


def describe(recording: Recording, site: str) -> Iterator[str]:
    wanted = recording.sites.limits[site]["slowdown"] or 1
    if (achieved := achieved_slowdown(recording, site)) is not None:
        why = ""
        if achieved < wanted * (1 - _MISS):
            why = ", since the first millisecond or two of each short job run at full speed"
        elif achieved > wanted * (1 + _MISS):
            why = ", since the host had other work"
        yield f"it achieved {achieved:.3g}{why}"
    elif wanted > 1:
        yield "it had too little work to measure what was achieved"
    if drift := _drift(host_speed(recording, site), _DRIFT):
        yield drift


def drift_doubts(recording: Recording) -> Iterator[tuple[str, str]]:
    for site in recording.condition.sites:
        if drift := _drift(host_speed(recording, site), _UNTRUSTED_DRIFT):
            yield "host_drifted", f"{drift}; run `testbed calibrate` again"
            return
