"""The metrics of sites and links: memory, kills, restarts, start-up and bytes."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from testbed.history.events import ServiceEvent
from testbed.scoring import pace
from testbed.scoring.device_result import SiteResult
from testbed.scoring.energy import describe_energy, site_energy
from testbed.scoring.measure import Measure, Span
from testbed.scoring.memory import memory_figures
from testbed.scoring.metrics import NO_REQUESTS
from testbed.scoring.recording import Recording, Table
from testbed.scoring.windows import WHOLE_RUN, Window
from testbed.spec.topology import DEVICE, UPLINK

# A killed service is started again when its fault ends, which takes a container engine a moment.
RESTART_ALLOWANCE = 3.0
_SITE_METRICS = ("peak_memory", "oom_kills", "restarts", "startup_time")


def site_result(recording: Recording, name: str) -> SiteResult:
    site = recording.condition.sites[name]
    measures = site_metrics(recording, {name: WHOLE_RUN})
    energy = site_energy(recording, name)
    methods = dict(recording.limits[name]["methods"]) if name in recording.limits else {}
    if "speed" in methods:
        methods["speed"] = "; ".join([methods["speed"], *pace.describe_pace(recording, name)])
    return SiteResult.model_validate(
        {
            **recording.limits.get(name, {}),
            **(memory_figures(recording.usage[name]) if name in recording.usage else {}),
            "methods": methods | ({"energy": describe_energy(energy)} if energy else {}),
            "achieved_slowdown": pace.achieved_slowdown(recording, name),
            "slowdown_range": pace.slowdown_range(recording, name),
            "host_speed": pace.host_speed(recording, name),
            "energy": energy,
            "group": site.group,
            "hardware": site.hardware and site.hardware.label,
            "metrics": {metric: measure.value for metric, measure in measures.items()},
        }
    )


def device_metrics(recording: Recording, window: Window) -> dict[str, Measure]:
    sites = [name for name, site in recording.condition.sites.items() if site.group == DEVICE]
    return site_metrics(recording, {site: window.spans_at(site) for site in sites})


def site_metrics(recording: Recording, sites: Mapping[str, Sequence[Span]]) -> dict[str, Measure]:
    """Over several sites, counts are added, and memory and start-up are the worst site's."""
    events = [event for event in recording.services if event["site"] in sites]
    usages = [(recording.usage[site], spans) for site, spans in sites.items() if site in recording.usage]
    if not events and not usages:
        return dict.fromkeys(_SITE_METRICS, Measure(reason="no service ran on the site"))
    inside = [e for e in events if any(a <= e["t"] - recording.zero < b for a, b in sites[e["site"]])]
    peaks = [peak for usage, spans in usages for span in spans if (peak := _peak(usage, span)) is not None]
    restarts = [e for e in inside if e["event"] == "restarted" and e.get("cause") != "fault"]
    is_whole = WHOLE_RUN in sites.values()
    startups = _first_starts(events) if is_whole else _later_starts(events, sites, recording.zero)
    return {
        "peak_memory": Measure(max(peaks)) if peaks else Measure(reason="memory was not sampled"),
        "oom_kills": Measure(sum(event["event"] == "oom_killed" for event in inside)),
        "restarts": Measure(len(restarts)),
        "startup_time": _slowest(startups),
    }


def _peak(usage: Table, span: Span) -> float | None:
    first, last = np.searchsorted(usage["t"], span)
    if first == last:
        return None
    # The running peak also catches a spike between samples, but is this span's only if it rose in it.
    before = usage["peak"][first - 1] if first else 0
    reached = usage["peak"][first:last].max()
    return float(max(usage["memory"][first:last].max(), reached if reached > before else 0))


def _first_starts(events: list[ServiceEvent]) -> list[float]:
    """For each service, from the first start on its site until it was ready; infinite if it never was."""
    began: dict[str, float] = {}
    waits: dict[tuple[str, str], float] = {}
    for event in events:
        site, key = event["site"], (event["site"], event["service"])
        if event["event"] == "started":
            began.setdefault(site, event["t"])
            waits[key] = math.inf
        elif _is_up(event) and waits.get(key) == math.inf:
            waits[key] = event["t"] - began[site]
    return list(waits.values())


def _later_starts(
    events: list[ServiceEvent], sites: Mapping[str, Sequence[Span]], zero: float
) -> list[float]:
    waits, waiting = [], dict[tuple[str, str], float]()
    for event in events:
        key, at = (event["site"], event["service"]), event["t"] - zero
        if event["event"] == "restarted" and any(a <= at < b + RESTART_ALLOWANCE for a, b in sites[key[0]]):
            waiting.setdefault(key, at)
        elif _is_up(event) and key in waiting:
            waits.append(at - waiting.pop(key))
    return waits + [math.inf] * len(waiting)


def _is_up(event: ServiceEvent) -> bool:
    """A job that has done its work, such as a migration, counts as ready."""
    return event["event"] == "ready" or (event["event"] == "exited" and event.get("exit_code") == 0)


def _slowest(waits: list[float]) -> Measure:
    if not waits:
        return Measure(reason="no service started in that time")
    if math.inf in waits:
        return Measure(reason="a service was never seen to be ready")
    return Measure(round(max(waits), 9))


def bytes_per_request(recording: Recording, window: Window, requests: int) -> Measure:
    links = recording.condition.links
    uplinks = [name for name in recording.traffic if name in links and links[name].group == UPLINK]
    if not requests:
        return NO_REQUESTS
    if not uplinks:
        return Measure(reason="the uplink's traffic was not sampled")
    total = sum(
        _offered(recording.traffic[name], end)
        - _offered_before(recording.traffic[name], start, recording.condition.warmup)
        for name in uplinks
        for start, end in window.spans_on(name)
    )
    return Measure(total / requests)


def _offered(traffic: Table, at: float) -> float:
    return float(np.interp(at, traffic["t"], traffic["bytes"], left=0))


def _offered_before(traffic: Table, at: float, warmup: float) -> float:
    if at > 0 or warmup:
        return _offered(traffic, max(at, 0))
    # With no warm-up, what lies between the last sample and the next was sent after time zero.
    earlier = traffic["bytes"][traffic["t"] <= 0]
    return float(earlier[-1]) if len(earlier) else 0.0
