"""Plans and profiles in words, for `check` and `profiles`."""

from pathlib import Path

from testbed.faults.occurrence import Fault
from testbed.plan import Condition, Plan
from testbed.spec.arrivals import Replay
from testbed.spec.carrier import describe_carrier
from testbed.spec.hardware import Hardware
from testbed.spec.links import Link, Shape
from testbed.spec.load import Load
from testbed.spec.profile import Profile
from testbed.spec.quantities import format_bit_rate, format_duration, format_rate, format_size

_MOST_FAULTS_LISTED = 20


def describe_shape(shape: Shape) -> str:
    parts = []
    for direction in ("down", "up"):
        if (trace := getattr(shape.trace, direction, None)) is not None:
            parts.append(f"{Path(trace).name} {direction}")
        elif (rate := getattr(shape, direction)) is not None:
            parts.append(f"{format_bit_rate(rate)} {direction}")
    parts += [f"from {format_duration(shape.trace.start)}"] if shape.trace and shape.trace.start else []
    parts += [f"{format_duration(shape.rtt)} round trip"] if shape.rtt else []
    parts += [f"{format_duration(shape.jitter)} jitter"] if shape.jitter else []
    for name in ("loss", "reorder", "corrupt", "duplicate"):
        parts += [f"{share * 100:g}% {name}"] if (share := getattr(shape, name)) else []
    parts += [f"losses in runs of {shape.burst:g}"] if shape.burst > 1 else []
    parts += [f"a queue of {shape.queue_packets(shape.down)} packets"] if shape.queue else []
    parts += [f"MTU {shape.mtu}"] if shape.mtu != Shape().mtu else []
    parts += [f"{shape.radio.kind.upper()} radio states"] if shape.radio else []
    return ", ".join(parts) or "no limits"


def describe_link(link: Link) -> str:
    carrier = describe_carrier(link.carrier)
    return ", ".join(carrier if carrier and link.shape == Shape() else [describe_shape(link.shape), *carrier])


def describe_hardware(hardware: Hardware | None) -> str:
    if hardware is None:
        return "no limits"
    parts = [hardware.label] if hardware.preset else []
    parts += [format_size(hardware.memory)] if hardware.memory else []
    parts += [f"{hardware.cores} cores"] if hardware.cores else []
    parts += [f"each {hardware.slowdown:g} times slower than the host's"] if hardware.slowdown else []
    parts += [hardware.arch] if hardware.arch else []
    return ", ".join(parts) or "no limits"


def describe_profile(profile: Profile) -> str:
    link = f"{profile.link_label}: {describe_shape(profile.link)}"
    lines = [f"Link    {link}{', with seeded outages' if profile.intermittent else ''}"]
    lines.append(f"Device  {describe_hardware(profile.hardware)}")
    for source in profile.sources:
        lines.append(f"\n{source.subject}\n  Source: {source.source}")
        lines += [f"  Our judgement: {source.judgement}"] if source.judgement else []
    return "\n".join(lines)


def describe_presets(presets: dict[str, list[Profile]]) -> str:
    lines = ["Links (add `intermittent` for seeded outages)"]
    lines += [f"  {p.phrase:15}{describe_shape(p.link)}" for p in presets["links"]]
    lines.append("\nDevices (add a size such as `1 GB`; a bare `ARM` is a Pi 4)")
    lines += [f"  {p.phrase:15}{describe_hardware(p.hardware)}" for p in presets["devices"]]
    return "\n".join([*lines, '\nFor sources: testbed profiles "3G intermittent, 2 GB ARM"'])


def describe_plan(plan: Plan, requests: dict[str, int]) -> str:
    lines = [f"{plan.name}: valid, with seed {plan.seed}"]
    for name, condition in plan.conditions.items():
        lines.append(f"\n{name}: {requests[name]} requests in {format_duration(condition.duration)}")
        lines += [f"  {line}" for line in _describe_condition(condition)]
    return "\n".join(lines)


def _describe_condition(condition: Condition) -> list[str]:
    lines = []
    sites = condition.sites
    # Copies are alike, so one of each is shown.
    for group, name in {site.group: name for name, site in sites.items()}.items():
        own = [condition.copies.get(key, key) for key, s in condition.services.items() if s.site == name]
        title = _with_copies(group, len(condition.sites_named(group)))
        traits = describe_hardware(sites[name].hardware)
        if lifetime := sites[name].dns_cache:
            traits += f"; keeps DNS answers for {format_duration(lifetime)}"
        lines.append(f"site {title} ({traits}): {', '.join(own) or 'no services'}")
    for group, link in {link.group: link for link in condition.links.values()}.items():
        title = _with_copies(group, sum(other.group == group for other in condition.links.values()))
        ends = f"{sites[link.near].group} to {sites[link.far].group}"
        lines.append(f"link {title} ({ends}): {describe_link(link)}")
    lines += [f"setup {step.title(index)}, from {step.site}" for index, step in enumerate(condition.setup)]
    lines += map(_describe_load, condition.loads)
    lines += map(_describe_fault, condition.faults[:_MOST_FAULTS_LISTED])
    if len(condition.faults) > _MOST_FAULTS_LISTED:
        lines.append(f"and {len(condition.faults) - _MOST_FAULTS_LISTED} more faults")
    return lines + [f"expect {gate.text}" for gate in condition.gates] + condition.notes


def _with_copies(name: str, copies: int) -> str:
    return name if copies == 1 else f"{name}, {copies} copies"


def _describe_load(load: Load) -> str:
    if load.locustfile is not None:
        parts = [
            f"{load.users or 1} users of {Path(load.locustfile).name}, whose requests are not counted here"
        ]
    else:
        parts = [format_rate(load.rate)] if load.rate else []
        parts += [
            f"as in {Path(load.arrivals.trace).name}" if isinstance(load.arrivals, Replay) else load.arrivals
        ]
        parts += [f"ramping to {format_rate(load.ramp.to)}"] if load.ramp else []
        parts += [f"bursts of up to {format_rate(max(b.rate for b in load.bursts))}"] if load.bursts else []
        parts += [f"{len(load.steps)} steps"] if load.steps else []
        parts += ["a conversation"] if load.turns else []
    return (
        f"load {load.name} (from {load.site}): {', '.join(parts)}, deadline {format_duration(load.deadline)}"
    )


def _describe_fault(fault: Fault) -> str:
    spec = fault.spec
    target = f"{spec.target} ({', '.join(spec.details)})" if spec.details else spec.target
    end = "the end" if fault.end is None else format_duration(fault.end)
    return f"fault {fault.name}: {spec.fault} on {target}, from {format_duration(fault.start)} to {end}"
