"""Says in words how a site got its size, speed and instruction set, and where that falls short."""

from collections.abc import Iterator

from testbed.spec.hardware import Hardware
from testbed.spec.quantities import format_size
from testbed.wire.pacer import Paced

_HOSTS = "this host's"


def size_method(hardware: Hardware, cores: int, cpus: int, unified: bool) -> str:
    parts = []
    if hardware.memory:
        reserve = f", {format_size(hardware.kept_by_os)} of it reserved for the OS" * bool(
            hardware.kept_by_os
        )
        parts.append(f"{format_size(hardware.memory)} with no swap{reserve}")
    if hardware.cores:
        parts.append(
            f"{cores} core{'s' * (cores > 1)}" + f" played by {cpus} of this host's" * (cpus < cores)
        )
    return f"{', and '.join(parts)}, read back from cgroup v{1 + unified}" if parts else _HOSTS


def speed_method(hardware: Hardware) -> str:
    slowdown = hardware.slowdown or 1
    if hardware.calibration is not None:
        return "each service paced by the kinds of code that it ran, and by this host's speed at the time"
    if slowdown > 1:
        return f"each core paced {slowdown:g} times slower than this host's, as the scenario says"
    return _HOSTS


def shortfalls(site: str, hardware: Hardware, cores: int, cpus: int) -> Iterator[tuple[str, str]]:
    """Where the site may differ from the real device, as the kinds and texts of notes."""
    if (hardware.cores or 0) > cores:
        detail = f"{site} has {hardware.cores} cores, but this host could give it only {cores}"
        yield "fewer_cores", f"{detail}, so parallel work is slower here than on the device"
    elif cpus < cores:
        detail = f"{site}'s {cores} cores are played by {cpus} of this host's, which is all that programs see"
        yield "fewer_cores", f"{detail}, so one that starts a worker for each core has too few"


def pacing_troubles(site: str, paced: Paced) -> Iterator[tuple[str, str]]:
    if paced["resets"]:
        detail = f"something reset the CPU quota of {site}, as systemd does when it reloads"
        yield "limit_restored", f"{detail}; it was put back within about 10 ms of its next work"
    if paced["loses_track"]:
        detail = f"the pacer could not keep track of {site}'s many threads"
        yield "lost_threads", f"{detail}, so parallel work may be as slow as on one core"
    if paced["probed"] and not paced["is_sampled"]:
        yield (
            "unsampled",
            f"this kernel does not let the pacer sample {site}'s code, so a service that has loaded a "
            "model's runtime is paced as inference throughout, its spinning included; `work` overrides that",
        )
