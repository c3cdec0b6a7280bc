"""Whether a tested condition was at least as hard as a profile, figure by figure."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from testbed.experiments.comparing.likeness import has_preset_speed
from testbed.experiments.comparing.saved import SavedRun
from testbed.faults.base import Cut
from testbed.plan import Condition
from testbed.spec.disk import Disk
from testbed.spec.harder import Harder, declared_by
from testbed.spec.hardware import Hardware, Speed
from testbed.spec.intermittency import MEDIAN_LENGTH
from testbed.spec.links import FIGURES, Link, Shape
from testbed.spec.profile import Profile
from testbed.spec.quantities import format_size
from testbed.spec.topology import DEVICE, UPLINK

_SILENCE = Cut("drop", ("up", "down"))


class Figure(NamedTuple):
    path: str
    label: str
    show: Callable[[float], str]
    harder: Harder | None

    def of(self, holder: Any) -> float:
        """Where lower is harder, no value means no limit."""
        for name in self.path.split("."):
            holder = getattr(holder, name, None)
        return float(holder) if holder is not None else math.inf if self.harder is Harder.LOWER else 0.0


def _byte_rate(rate: float) -> str:
    return f"{format_size(rate)}/s"


_LINK = tuple(Figure(key, *words, declared_by(Shape.model_fields[key])) for key, words in FIGURES.items())
_HARDWARE = tuple(
    Figure(path, label, show, declared_by(model.model_fields[key]))
    for path, label, show, model, key in (
        ("budget", "memory for services", format_size, Hardware, "memory"),
        ("cores", "core count", "{:g}".format, Hardware, "cores"),
        ("speed.mips", "core speed", "{:g} MIPS".format, Speed, "mips"),
        ("slowdown", "slowdown", "{:g}".format, Hardware, "slowdown"),
        ("disk.read", "disk read rate", _byte_rate, Disk, "read"),
        ("disk.write", "disk write rate", _byte_rate, Disk, "write"),
        ("disk.size", "disk size", format_size, Disk, "size"),
    )
)


def uplink_of(condition: Condition) -> Link:
    return next(link for link in condition.links.values() if link.group == UPLINK)


def device_of(condition: Condition) -> Hardware | None:
    return next(site.hardware for site in condition.sites.values() if site.group == DEVICE)


def easier_than(asked: Profile, run: SavedRun, name: str) -> list[str]:
    """Each way in which a condition was easier than the profile, or cannot be held against it."""
    condition = run.plan.conditions[name]
    return list(dict.fromkeys([*_easier_link(asked, condition), *_easier_device(asked.hardware, run, name)]))


def excess(asked: Profile, condition: Condition) -> float:
    """How much harder it was, in all. It only chooses between tests of one system."""
    link, hardware = uplink_of(condition), device_of(condition)
    figures = [(f.of(asked.link), f.of(link.shape)) for f in _LINK]
    figures += [(f.of(asked.hardware), f.of(hardware)) for f in _HARDWARE]
    gaps = sum(1 - min(pair) / max(pair) for pair in figures if pair[0] != pair[1])
    faulty = sum((f.end or condition.duration) - f.start for f in condition.faults if not f.generated)
    offline = len(figures) * (link.shape.loss >= 1 > asked.link.loss)
    return gaps + offline + (link.intermittent != asked.intermittent) + faulty / condition.duration


def _easier(figures: tuple[Figure, ...], asked: object, tested: object) -> Iterator[str]:
    for figure in figures:
        wanted, had = figure.of(asked), figure.of(tested)
        if had > wanted if figure.harder is Harder.LOWER else had < wanted:
            was = "unlimited" if math.isinf(had) else figure.show(had)
            yield f"its {figure.label} was {was}, against your {figure.show(wanted)}"


def _easier_shape(asked: Shape, tested: Shape) -> Iterator[str]:
    if tested.loss >= 1:
        return
    if asked.loss >= 1:
        yield "it was not offline"
    elif asked.trace != tested.trace and (asked.trace is not None or asked != Shape()):
        yield "a recorded trace has no single figures to hold against another link's"
    else:
        yield from _easier(_LINK, asked, tested)
        if asked.radio is not None and asked.radio != tested.radio:
            yield "its radio did not sleep and wake as yours does"


def _easier_link(asked: Profile, condition: Condition) -> Iterator[str]:
    link = uplink_of(condition)
    if (asked.link != Shape() or asked.intermittent) and all(x.site == link.far for x in condition.loads):
        yield f"its load came from {link.far}, beyond the uplink"
    yield from (reasons := list(_easier_shape(asked.link, link.shape)))
    has_outage = link.intermittent or link.shape.loss >= 1 or asked.link.loss >= 1
    for fault in condition.faults:
        if not fault.spec.aims_at("link", UPLINK):
            continue
        if not reasons:
            changed = fault.reshaped(link.shape)
            yield from (f"during {fault.name}, {why}" for why in _easier_shape(asked.link, changed))
        if fault.spec.cut == _SILENCE:
            ends = min(fault.end or math.inf, condition.duration)
            has_outage |= ends - fault.start >= min(MEDIAN_LENGTH, condition.duration / 4)
    if asked.intermittent and not has_outage:
        yield "its link was not intermittent, and had no silent outage as long as a typical one"


def _easier_device(asked: Hardware | None, run: SavedRun, name: str) -> Iterator[str]:
    if asked is None:
        return
    tested = device_of(run.plan.conditions[name])
    if tested is None:
        yield "its device had no limits"
        return
    figures = _HARDWARE
    if asked.speed is not None and tested.slowdown is not None and not has_preset_speed(tested):
        figures = tuple(figure for figure in figures if figure.path != "speed.mips")
        if asked.slowdown is None:
            yield "its slowdown was set by hand, so its speed against your device is unknown"
    yield from _easier(figures, asked, tested)
    if asked.arch is not None and asked.arch != (tested.arch or "amd64"):
        yield f"its device was {tested.arch or 'not ARM'}, against your {asked.arch}"
    elif asked.is_arm and run.result.arm_check is not None and run.result.arm_check.status == "missing":
        yield "it has no ARM build"
