"""Refuses what a link's engine cannot honour, so that no field is ever ignored."""

from collections.abc import Iterator, Sequence

from testbed.faults.base import Cut, FaultKind
from testbed.spec.base import Location, Problem
from testbed.spec.links import Link, Shape

_LONGEST_NETEM_JITTER = 2.0  # The kernel holds it as nanoseconds in 31 bits.


def _beyond_netem(shape: Shape | None, cut: Cut | None) -> Iterator[tuple[str, str]]:
    """The key, and what it asks for."""
    if cut is not None and cut.mode != "drop":
        yield "mode", f"{cut.mode} packets in an outage"
    if shape is None:
        return
    if shape.trace is not None:
        yield "trace", "replay a trace"
    if shape.radio is not None:
        yield "radio", "play a radio's states"
    if shape.reorder:
        yield "reorder", "reorder packets without letting them skip the delay"
    if shape.jitter > _LONGEST_NETEM_JITTER:
        yield "jitter", f"vary the delay by more than {_LONGEST_NETEM_JITTER:g} s"


def _of_link(link: Link) -> Iterator[tuple[str, str]]:
    yield from _beyond_netem(link.shape, None)
    yield from ((key, "look into packets") for key, value in link.carrier if value is not None)


def _of_fault(spec: FaultKind) -> Iterator[tuple[str, str]]:
    yield from _beyond_netem(spec.shape, spec.cut)
    if spec.carrier or spec.changes_address or spec.sign_in:
        yield "fault", "look into packets"


def check_link_engines(links: dict[str, Link], timeline: Sequence[FaultKind]) -> None:
    """`timeline` is the scenario's own, before repeats are resolved."""
    for name, link in links.items():
        if link.engine != "tc":
            continue
        places: list[tuple[Iterator[tuple[str, str]], Location]] = [(_of_link(link), ("links", link.group))]
        places += [
            (_of_fault(spec), ("timeline", index))
            for index, spec in enumerate(timeline)
            if spec.aims_at("link", name, link.group)
        ]
        for beyond, place in places:
            for key, asked in beyond:
                raise Problem(
                    f"the tc engine cannot {asked}; give {link.group} `engine: packet`", *place, key
                )
