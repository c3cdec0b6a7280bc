"""The metrics of sites. Over several, counts are added, and memory and start-up are the worst site's."""

import math

import numpy as np

from testbed.history.events import ServiceEvent
from testbed.plan import Condition
from testbed.scoring.measure import Measure
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.once import once
from testbed.scoring.recording.tables import Table
from testbed.scoring.spans import Span
from testbed.scoring.windows import WHOLE_RUN
from testbed.spec.topology import DEVICE

# A killed service is started again when its fault ends, which takes a container engine a moment.
RESTART_ALLOWANCE = 3.0


def peak_memory(stretch: Stretch) -> Measure:
    usage = stretch.recording.sites.usage
    spans = [(usage[site], span) for site, own in _spans(stretch).items() if site in usage for span in own]
    peaks = [peak for samples, span in spans if (peak := _peak(samples, span)) is not None]
    return _unused(stretch) or (Measure(max(peaks)) if peaks else Measure(reason="memory was not sampled"))


def oom_kills(stretch: Stretch) -> Measure:
    return _unused(stretch) or Measure(
        sum(event["event"] == "oom_killed" for event in events_inside(stretch))
    )


def restarts(stretch: Stretch) -> Measure:
    unplanned = [e for e in events_inside(stretch) if e["event"] == "restarted" and e.get("cause") != "fault"]
    return _unused(stretch) or Measure(len(unplanned))


def crashes(stretch: Stretch) -> Measure:
    return Measure(len(crashes_inside(stretch)))


def crashes_inside(stretch: Stretch) -> list[ServiceEvent]:
    recording, zero = stretch.recording, stretch.recording.timeline.zero
    return [
        event
        for event in recording.sites.services
        if is_crash(event, recording.condition, zero)
        and stretch.site in (None, event["site"])
        and any(a <= event["t"] - zero < b for a, b in stretch.window.spans_at(event["site"]))
    ]


def is_crash(event: ServiceEvent, condition: Condition, zero: float) -> bool:
    if event["event"] != "exited" or event.get("cause") in ("fault", "emulator_crash"):
        return False
    return event.get("exit_code") != 0 or (event["t"] >= zero and not condition.is_job(event["service"]))


def startup_time(stretch: Stretch) -> Measure:
    first = _first_starts(_events(stretch)) if WHOLE_RUN in _spans(stretch).values() else []
    waits, cut_off = _later_starts(stretch)
    return _unused(stretch) or _slowest(first + waits, cut_off)


@once
def _spans(stretch: Stretch) -> dict[str, list[Span]]:
    """The stretch's sites, and when it holds for each."""
    sites = [stretch.site] if stretch.site else stretch.recording.condition.sites_named(DEVICE)
    return {site: stretch.window.spans_at(site) for site in sites}


@once
def _events(stretch: Stretch) -> list[ServiceEvent]:
    spans = _spans(stretch)
    return [event for event in stretch.recording.sites.services if event["site"] in spans]


@once
def events_inside(stretch: Stretch) -> list[ServiceEvent]:
    spans, zero = _spans(stretch), stretch.recording.timeline.zero
    return [e for e in _events(stretch) if any(a <= e["t"] - zero < b for a, b in spans[e["site"]])]


def _unused(stretch: Stretch) -> Measure | None:
    is_used = _events(stretch) or any(site in stretch.recording.sites.usage for site in _spans(stretch))
    return None if is_used else Measure(reason="no service ran on the site")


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


def _later_starts(stretch: Stretch) -> tuple[list[float], list[float]]:
    """How long each restart took; and how long each had lasted that a fault or the run's end cut off."""
    recording, sites, zero = stretch.recording, _spans(stretch), stretch.recording.timeline.zero
    waits, cut_off, waiting = [], [], dict[tuple[str, str], float]()
    for event in _events(stretch):
        key, at = (event["site"], event["service"]), event["t"] - zero
        if event["event"] == "restarted" and any(a <= at < b + RESTART_ALLOWANCE for a, b in sites[key[0]]):
            waiting.setdefault(key, at)
        elif key in waiting and event.get("cause") == "fault":
            cut_off.append(at - waiting.pop(key))
        elif key in waiting and _is_up(event):
            waits.append(at - waiting.pop(key))
    end = recording.horizon if recording.sites.stopped is None else recording.sites.stopped - zero
    return waits, cut_off + [max(0, end - began) for began in waiting.values()]


def _is_up(event: ServiceEvent) -> bool:
    """A job that has done its work, such as a migration, counts as ready."""
    return event["event"] == "ready" or (event["event"] == "exited" and event.get("exit_code") == 0)


def _slowest(waits: list[float], cut_off: list[float]) -> Measure:
    if math.inf in waits:
        return Measure(reason="a service was never seen to be ready")
    if cut_off and max(cut_off) >= max(waits, default=0):
        return Measure(
            None, round(max(cut_off), 9) or None, "a service that restarted was never seen to be ready"
        )
    return Measure(round(max(waits), 9)) if waits else Measure(reason="no service started in that time")
