"""Puts together what a result says of one site."""

from dataclasses import replace

from testbed.scoring import cpu_speed, language_models
from testbed.scoring.board_times import host_shortfall
from testbed.scoring.device_result import EnergyEstimate, SiteResult
from testbed.scoring.metrics import measure
from testbed.scoring.metrics.energy import site_energy
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.recording.sites import under_load
from testbed.scoring.recording.tables import Table
from testbed.spec.metrics import METRICS

_METRICS = [name for name, metric in METRICS.items() if metric.family == "sites"]


def site_result(whole: Stretch, name: str) -> SiteResult:
    recording = whole.recording
    site = recording.condition.sites[name]
    measures = measure(replace(whole, site=name), _METRICS)
    energy = site_energy(recording, name)
    methods = dict(recording.sites.limits[name]["methods"]) if name in recording.sites.limits else {}
    models = language_models.language_models(recording, name)
    if "speed" in methods:
        methods["speed"] = "; ".join([methods["speed"], *cpu_speed.describe(recording, name)])
    if models:
        methods["language_model"] = "; ".join(map(language_models.describe, models))
    return SiteResult.model_validate(
        {
            **recording.sites.limits.get(name, {}),
            **(_memory_figures(recording.sites.usage[name]) if name in recording.sites.usage else {}),
            "methods": methods | ({"energy": _describe_energy(energy)} if energy else {}),
            "slowdown": cpu_speed.slowdown(recording, name),
            "services": cpu_speed.service_results(recording, name),
            "host_shortfall": host_shortfall(recording, name),
            "achieved_slowdown": cpu_speed.achieved_slowdown(recording, name),
            "slowdown_range": cpu_speed.slowdown_range(recording, name),
            "host_speed": cpu_speed.host_speed(recording, name),
            "energy": energy,
            "language_models": models,
            "group": site.group,
            "hardware": site.hardware and site.hardware.label,
            "metrics": {metric: found.value for metric, found in measures.items()},
        }
    )


def _memory_figures(usage: Table) -> dict[str, int]:
    return {
        "peak_anonymous": int(usage["anon"].max()),
        "peak_mapped": int((usage["memory"] - usage["anon"]).max()),
        "major_faults": int(under_load(usage, "major_faults").sum()),
    }


def _describe_energy(energy: EnergyEstimate) -> str:
    radio = "no radio" if energy.radio_watts is None else f"{energy.radio_watts:.2f} W for the radio"
    parts = f"{energy.idle_watts:.2f} W idle, {energy.cpu_watts:.2f} W for the cores, {radio}"
    battery = f"; its battery would last about {energy.battery_hours:.3g} h" if energy.battery_hours else ""
    return f"an estimate from published watts: {energy.watts:.2f} W under this load ({parts}){battery}"
