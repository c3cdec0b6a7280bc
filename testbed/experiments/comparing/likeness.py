"""What two runs must share before a difference between them is the system's."""

import json
from typing import Any

from testbed.experiments.comparing.saved import SavedRun
from testbed.spec.hardware import Hardware

Facts = dict[str, Any]

# How a load reaches a system and reads its replies belongs to the system. These keys make the test.
_ASKING = {"name", "site", "rate", "arrivals", "ramp", "bursts", "users"}
_JUDGING = {"deadline", "score", "correct", "against", "perturb", "connection", "retry"}
_LIMITS = {"cores", "arch", "disk"}


def request_facts(run: SavedRun, name: str) -> Facts:
    """With the seed, these decide which requests are sent and when."""
    condition = run.plan.conditions[name]
    facts = {
        "dataset": [load.dataset for load in condition.loads],
        "load": [load.model_dump(include=_ASKING) for load in condition.loads],
        "duration": condition.duration,
    }
    return {key: _by_content(fact, run.manifest.inputs) for key, fact in facts.items()}


def condition_facts(run: SavedRun, name: str) -> Facts:
    """What the requests met, and how they were judged. Generated outages follow from these and the seed."""
    condition = run.plan.conditions[name]
    links = {key: link.model_dump(exclude={"label", "engine"}) for key, link in condition.links.items()}
    hardware = {}
    for key, site in condition.sites.items():
        if site.hardware is not None:
            # A preset's slowdown depends on the host, and `speed` says what it stands for.
            is_preset = has_preset_speed(site.hardware)
            speed = site.hardware.speed.mips if site.hardware.speed and is_preset else site.hardware.slowdown
            hardware[key] = site.hardware.model_dump(include=_LIMITS), site.hardware.budget, speed
    facts = {
        "link": links,
        "hardware": hardware,
        "DNS cache": {key: site.dns_cache for key, site in condition.sites.items() if site.dns_cache},
        "timeline": [f.model_dump(exclude={"id"}) for f in condition.faults if not f.generated],
        "warm-up": condition.warmup,
        "deadline, scoring or client": [
            load.model_dump(include=_JUDGING) | ({"judge": load.judge.model} if load.judge else {})
            for load in condition.loads
        ],
    }
    return {key: _by_content(fact, run.manifest.inputs) for key, fact in facts.items()}


def has_preset_speed(hardware: Hardware) -> bool:
    """Whether its slowdown follows from its preset, and was not set by hand."""
    return hardware.speed is not None and (hardware.slowdown is None or hardware.calibration is not None)


def _by_content(value: Any, hashes: dict[str, str]) -> Any:
    """A file is known by its hash, so that it is the same file in another checkout."""
    if isinstance(value, list):
        return [_by_content(inner, hashes) for inner in value]
    if isinstance(value, dict):
        return {key: _by_content(inner, hashes) for key, inner in value.items()}
    return hashes.get(value, value) if isinstance(value, str) else value


def differing(ours: Facts, theirs: Facts) -> list[str]:
    return [name for name in ours if ours[name] != theirs[name]]


def conditions_key(run: SavedRun, condition: str) -> str:
    """Equal for runs of the same test, whatever their seeds and systems."""
    facts = request_facts(run, condition) | condition_facts(run, condition)
    return json.dumps([condition, facts], sort_keys=True, default=str)


def system_key(run: SavedRun, condition: str) -> str:
    """Equal for runs of one system, configured one way."""
    services = {key: service.model_dump() for key, service in run.plan.conditions[condition].services.items()}
    return json.dumps([run.plan.name, run.variant, services], sort_keys=True, default=str)
