"""Says in words how a site got its size, speed and instruction set, and where that falls short."""

from collections.abc import Iterator

from testbed.spec.hardware import Hardware
from testbed.spec.quantities import format_size

_HOSTS = "this host's"
_WORK = {"general": "general code", "inference": "inference"}


def size_method(hardware: Hardware, cores: int, unified: bool) -> str:
    parts = []
    if hardware.memory:
        reserve = f", {format_size(hardware.kept_by_os)} of it reserved for the OS" * bool(
            hardware.kept_by_os
        )
        parts.append(f"{format_size(hardware.memory)} with no swap{reserve}")
    if hardware.cores:
        parts.append(f"{cores} core{'s' * (cores > 1)}")
    return f"{', and '.join(parts)}, read back from cgroup v{1 + unified}" if parts else _HOSTS


def speed_method(hardware: Hardware) -> str:
    slowdown, calibration = hardware.slowdown or 1, hardware.calibration
    paced = f"each core paced {slowdown:g} times slower than this host's" if slowdown > 1 else _HOSTS
    if calibration is None:
        return f"{paced}, as the scenario says" if slowdown > 1 else paced
    factors = [f"{factor:g} for {_WORK[work]}" for work in _WORK if (factor := getattr(calibration, work))]
    return f"{paced}, calibrated for {_WORK[calibration.chosen]} (the factor is {' and '.join(factors)})"


def shortfalls(site: str, hardware: Hardware, cores: int) -> Iterator[tuple[str, str]]:
    """Where the site may differ from the real device, as the kinds and texts of notes."""
    if (hardware.cores or 0) > cores:
        detail = f"{site} has {hardware.cores} cores, but this host could give it only {cores}"
        yield "fewer_cores", f"{detail}, so parallel work is slower here than on the device"
    calibration = hardware.calibration
    if calibration is not None and (factor := calibration.factor) < 1:
        detail = f"this host is {1 / factor:.2g} times slower than {site} at {_WORK[calibration.chosen]}"
        yield "slower_host", f"{detail}, so nothing was paced and the device will be faster than this run"
    elif calibration is not None:
        detail = f"{site}'s speed is estimated from a benchmark, not from this system"
        yield "estimated_speed", f"{detail}, so its computing times may be out by a factor of 3"
