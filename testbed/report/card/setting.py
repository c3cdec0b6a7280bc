"""What a run covered and under what conditions, in the card's words."""

from collections.abc import Iterator

from testbed.plan import STRESSED, Condition
from testbed.report import words
from testbed.report.plans import describe_hardware, describe_link
from testbed.report.saved_run import SavedRun
from testbed.spec.context import tested_tags
from testbed.spec.links import Link
from testbed.spec.quantities import format_duration, format_size
from testbed.spec.sites import Site
from testbed.spec.topology import DEVICE, UPLINK


def _uplink(condition: Condition) -> Link:
    return next(link for link in condition.links.values() if link.group == UPLINK)


def _devices(condition: Condition) -> list[Site]:
    return [site for site in condition.sites.values() if site.group == DEVICE]


def tags(condition: Condition) -> list[str]:
    """Not the plan's profile's, which describes `stressed` even where only `reference` was played."""
    link = _uplink(condition)
    return tested_tags(link.shape, link.intermittent, _devices(condition)[0].hardware)


def profile(run: SavedRun) -> str:
    label = run.plan.profile.label
    return label if label and run.focus == STRESSED else limits(run.plan.conditions[run.focus])


def uplink(condition: Condition) -> str:
    link = _uplink(condition)
    shape = describe_link(link)
    return shape if link.label in ("unshaped", "custom") else f"{link.label}: {shape}"


def device(condition: Condition) -> str:
    copies = _devices(condition)
    hardware = copies[0].hardware and copies[0].hardware.model_copy(update={"slowdown": None})
    return f"{len(copies)} copies: " * (len(copies) > 1) + describe_hardware(hardware)


def faults(run: SavedRun) -> str:
    """The faults by kind, and how the input was perturbed."""
    condition = run.plan.conditions[run.focus]
    lengths: dict[str, list[float]] = {}
    for fault in condition.faults:
        end = min(condition.duration if fault.end is None else fault.end, condition.duration)
        lengths.setdefault(fault.spec.noun, []).append(round(end - fault.start, 1))
    parts = [
        f"{len(of)} × {kind} of up to {format_duration(max(of))}"
        if of[1:]
        else f"{kind} of {format_duration(of[0])}"
        for kind, of in lengths.items()
    ]
    loads = run.result.conditions[run.focus].loads.values()
    parts += dict.fromkeys(text for load in loads for text in load.perturbations)
    return ", ".join(parts) or "no faults"


def limits(condition: Condition) -> str:
    """A column's heading: what sets this condition apart, briefly."""
    link = _uplink(condition)
    hardware = _devices(condition)[0].hardware
    parts = [link.label] if link.label != "unshaped" else []
    parts += [format_size(hardware.memory)] if hardware and hardware.memory else []
    if not parts and any(load.perturb for load in condition.loads):
        return "perturbed input"
    return ", ".join(parts) or (hardware.label if hardware else "no limits")


def boundary(condition: Condition) -> str:
    """The services that the test covered, by site."""
    sites: dict[str, dict[str, None]] = {}
    for name, service in condition.services.items():
        kind = " (simulated)" if service.builtin else ""
        kind = " (external)" if service.external else kind
        group = condition.sites[service.site].group
        sites.setdefault(group, {})[condition.copies.get(name, name) + kind] = None
    return "; ".join(f"{', '.join(names)} on {site}" for site, names in sites.items())


def emulation(run: SavedRun) -> Iterator[str]:
    condition = run.result.conditions[run.focus]
    sites = [site for site in words.first_copies(condition) if site.methods]
    for site in sorted(sites, key=lambda site: site.group != DEVICE):
        for name, text in site.methods.items():
            yield f"{site.group} " * (site.group != DEVICE) + f"{name.replace('_', ' ')}: {text}"
    if not sites:
        yield "no hardware limits were applied"
