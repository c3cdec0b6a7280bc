"""Refuses what a link's engine cannot honour, so that no field is ever ignored."""

from collections.abc import Iterator, Sequence

from testbed.faults.kinds import LinkChange, Outage
from testbed.spec.base import Problem
from testbed.spec.links import Link, Shape

_LONGEST_NETEM_JITTER = 2.0  # The kernel holds it as nanoseconds in 31 bits.


def _beyond_netem(spec: object) -> Iterator[tuple[str, str]]:
    """The key, and what it asks for."""
    if isinstance(spec, Outage) and spec.mode != "drop":
        yield "mode", f"{spec.mode} packets in an outage"
    if not isinstance(spec, Shape):
        return
    if spec.trace is not None:
        yield "trace", "replay a trace"
    if spec.radio is not None:
        yield "radio", "play a radio's states"
    if spec.reorder:
        yield "reorder", "reorder packets without letting them skip the delay"
    if spec.jitter > _LONGEST_NETEM_JITTER:
        yield "jitter", f"vary the delay by more than {_LONGEST_NETEM_JITTER:g} s"


def check_link_engines(links: dict[str, Link], timeline: Sequence[object]) -> None:
    """`timeline` is the scenario's own, before repeats are resolved."""
    for name, link in links.items():
        if link.engine != "tc":
            continue
        places: list[tuple[object, tuple[str, str | int]]] = [(link.shape, ("links", link.group))]
        places += [
            (spec, ("timeline", index))
            for index, spec in enumerate(timeline)
            if isinstance(spec, Outage | LinkChange) and spec.link in (name, link.group)
        ]
        for spec, place in places:
            for key, asked in _beyond_netem(spec):
                raise Problem(
                    f"the tc engine cannot {asked}; give {link.group} `engine: packet`", *place, key
                )
