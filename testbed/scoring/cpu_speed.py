"""How slow a site's cores really were, for each of its services, and how the host's speed moved meanwhile."""

from collections.abc import Iterator

import numpy as np

from testbed.scoring.board_times import host_shortfall
from testbed.scoring.device_result import ServiceResult
from testbed.scoring.recording import Recording
from testbed.scoring.recording.sites import under_load
from testbed.spec.hardware import Calibration
from testbed.spec.work import Work

_LEAST_BUSY = 0.5
_LEAST_CPU = 0.01
_MISS, _DRIFT, _UNTRUSTED_DRIFT = 0.15, 1.25, 2.0
# How far the host's speed may move before pacing, which follows it only roughly, is out by a tenth.
_SWINGS = {"probe": 1.3, "product_probe": 1.6}
_HELD_UP = 1.1
_TELLING_SHARE = 0.2  # Of a service's time on the board, for it to count as running a model.
_WORDS = {"general": "general code", "inference": "inference", "language-model": "a language model"}


def _calibration(recording: Recording, site: str) -> Calibration | None:
    hardware = recording.condition.sites[site].hardware
    is_paced = site in recording.sites.limits and not recording.sites.limits[site]["emulated"]
    return hardware.calibration if hardware and is_paced else None


def _follows_the_host(recording: Recording, site: str) -> bool:
    """Saved runs may have been paced by one factor, which was set beforehand."""
    calibration = _calibration(recording, site)
    return calibration is not None and calibration.product_probe is not None


def _has_timed_model(recording: Recording, site: str) -> bool:
    """Its time on the board bears no relation to its CPU time."""
    return any(call["site"] == site for call in recording.sites.generations)


def _over_cpu_time(recording: Recording, site: str, column: str, least: float) -> float | None:
    """Under the load, and not when hot."""
    if _has_timed_model(recording, site):
        return None
    usage = recording.sites.usage[site]
    counted = (usage["t"][1:] > 0) & (usage["slowdown"][:-1] == recording.sites.limits[site]["slowdown"])
    seconds, cpu = (np.diff(usage[name])[counted].sum() for name in (column, "cpu"))
    return round(float(seconds / cpu), 2) if seconds >= least and cpu > 0 else None


def slowdown(recording: Recording, site: str) -> float | None:
    """What the site's work was paced by, on average."""
    if site not in recording.sites.limits:
        return None
    is_mixed = _follows_the_host(recording, site) and site in recording.sites.usage
    mean = _over_cpu_time(recording, site, "worked", _LEAST_CPU) if is_mixed else None
    return max(1, mean) if mean else recording.sites.limits[site]["slowdown"]


def achieved_slowdown(recording: Recording, site: str) -> float | None:
    if site not in recording.sites.usage or (slowdown(recording, site) or 1) <= 1:
        return None
    return _over_cpu_time(recording, site, "busy", _LEAST_BUSY)


def _speeds(recording: Recording, site: str, probe: str) -> np.ndarray:
    """The host's under the load, over what it was when calibrated."""
    calibration, usage = _calibration(recording, site), recording.sites.usage.get(site)
    if calibration is None or usage is None or not getattr(calibration, probe):
        return np.array([])
    speeds: np.ndarray = getattr(calibration, probe) / usage[probe][(usage["t"] > 0) & (usage[probe] > 0)]
    return speeds


def host_speed(recording: Recording, site: str) -> float | None:
    speeds = _speeds(recording, site, "probe")
    return round(float(np.median(speeds)), 2) if len(speeds) >= 5 else None


def slowdown_range(recording: Recording, site: str) -> tuple[float, float] | None:
    if (calibration := _calibration(recording, site)) is None:
        return None
    factors = {"probe": calibration.general, "product_probe": calibration.inference or calibration.general}
    for probe in factors if _follows_the_host(recording, site) else ():
        if len(speeds := _speeds(recording, site, probe)):
            factors[probe] = float(f"{factors[probe] * np.median(speeds):.3g}")
    return min(factors.values()), max(factors.values())


def service_results(recording: Recording, site: str) -> dict[str, ServiceResult]:
    results = {}
    for name, work in recording.sites.work.items():
        service = recording.condition.services[name]
        if service.site != site:
            continue
        cpu, general, inference, occupied = (
            float(under_load(work, column).sum()) for column in ("cpu", "general", "inference", "occupied")
        )
        total = general + inference + occupied
        found: Work = "inference" if inference > _TELLING_SHARE * total else "general"
        kind = "language-model" if occupied else service.work or found
        results[name] = ServiceResult(
            work=kind,
            is_declared=service.work is not None,
            runtime=recording.sites.runtimes[name] if inference else None,
            slowdown=round(total / cpu, 2) if cpu >= _LEAST_CPU and not occupied else None,
            model_share=round(1 - general / total, 2) if total else 0,
        )
    return results


def _drift(recording: Recording, site: str, limit: float) -> str | None:
    speed = host_speed(recording, site)
    if speed is None or 1 / limit <= speed <= limit or _follows_the_host(recording, site):
        return None
    how = "faster" if speed > 1 else "slower"
    return (
        f"this host ran at {speed:.0%} of its calibrated speed, so the device came out {how} than it should"
    )


def describe(recording: Recording, site: str) -> Iterator[str]:
    services = service_results(recording, site).items()
    for name, each in {recording.condition.copies.get(name, name): each for name, each in services}.items():
        runtime = f" in {each.runtime}" if each.runtime and each.work == "inference" else ""
        pace = f", {each.slowdown:.3g} times slower" if each.slowdown else ""
        yield f"{name} ran {_WORDS[each.work]}{runtime}{' (as declared)' * each.is_declared}{pace}"
    wanted = slowdown(recording, site) or 1
    if (achieved := achieved_slowdown(recording, site)) is not None:
        why = ""
        if achieved < wanted * (1 - _MISS):
            why = ", since the first millisecond or two of each short job run at full speed"
        elif achieved > wanted * (1 + _MISS):
            why = ", since the host was too slow or had other work"
        yield f"it achieved {achieved:.3g}{why}"
    elif wanted > 1 and not _has_timed_model(recording, site):
        yield "it had too little work to measure what was achieved"
    if drift := _drift(recording, site, _DRIFT):
        yield drift


def speed_notes(recording: Recording) -> Iterator[tuple[str, str]]:
    for site in recording.sites.usage:
        if not _follows_the_host(recording, site):
            continue
        detail = f"{site}'s computing times are predicted from published timings of other programs"
        yield "estimated_speed", f"{detail}, so go by each time's range on the real board"
        if trouble := _held_up(recording, site) or _swing(recording, site):
            yield "unsteady_host", f"{trouble}, so another run may differ by over 10%"


def _held_up(recording: Recording, site: str) -> str | None:
    achieved, wanted = achieved_slowdown(recording, site), slowdown(recording, site)
    if not (achieved and wanted) or achieved <= wanted * _HELD_UP or host_shortfall(recording, site):
        return None
    return f"this host's other work made {site}'s take {achieved / wanted - 1:.0%} too long"


def _swing(recording: Recording, site: str) -> str | None:
    """By the probe for the kind of work that the site did most of, and counting the calibration."""
    works = [w for name, w in recording.sites.work.items() if recording.condition.services[name].site == site]
    general, inference = (sum(under_load(w, kind).sum() for w in works) for kind in ("general", "inference"))
    probe = "probe" if general > inference else "product_probe"
    if max(general, inference) < _LEAST_BUSY or not len(speeds := _speeds(recording, site, probe)):
        return None
    swing = max(1, np.percentile(speeds, 90)) / min(1, np.percentile(speeds, 10))
    return (
        f"this host's speed moved by {swing - 1:.0%}, which pacing followed"
        if swing > _SWINGS[probe]
        else None
    )


def drift_doubts(recording: Recording) -> Iterator[tuple[str, str]]:
    for site in recording.condition.sites:
        if drift := _drift(recording, site, _UNTRUSTED_DRIFT):
            yield "host_drifted", f"{drift}; run `testbed calibrate` again"
            return
