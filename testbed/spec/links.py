"""Links: what a scenario may say of one, and the shape that it resolves to."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from testbed.spec.base import Model, Name, Problem, Text, is_resolved
from testbed.spec.carrier import LARGEST_MTU, SMALLEST_MTU, Carrier
from testbed.spec.harder import Harder
from testbed.spec.phrases import parse_phrase
from testbed.spec.presets import link_presets
from testbed.spec.quantities import (
    BitRate,
    ByteCount,
    Duration,
    Share,
    format_bit_rate,
    format_duration,
    format_share,
    parse_duration,
    parse_size,
    typed,
)
from testbed.spec.radios import Radio
from testbed.spec.traces import TraceFiles

# Room for TCP's first flight of ten packets on links whose round trip holds fewer than that.
SMALLEST_DEFAULT_QUEUE = 16
# On a fast, short link, room for TCP's 64 kB bursts, or it would never reach the rate.
SHORTEST_DEFAULT_QUEUE = 0.04
LARGEST_QUEUE = 100_000


class Queue(Model):
    """A queue's limit, in exactly one of three units."""

    packets: int | None = Field(None, ge=1, le=LARGEST_QUEUE)
    seconds: float | None = Field(None, gt=0)
    size: int | None = Field(None, gt=0)


def _parse_queue(value: object) -> dict[str, float]:
    text = str(value).strip()
    if packets := re.fullmatch(r"(\d+)\s*(p|pkts?|packets?)", text, re.IGNORECASE):
        return {"packets": int(packets[1])}
    if text.lower().endswith("b"):
        return {"size": parse_size(text)}
    if text.lower().endswith("s") and "p" not in text.lower():
        return {"seconds": parse_duration(text)}
    raise ValueError(f"{text!r} is not a queue limit, such as 40 packets, 300ms or 64kB")


def _without_unit(value: object) -> object:
    return re.sub(r"\s*(packets?|pkts?)$", "", value) if isinstance(value, str) else value


class Shape(Model):
    """How a link treats packets. A field left unset does nothing."""

    down: Annotated[BitRate | None, Harder.LOWER] = Field(
        None,
        description="The rate toward the near site, in IP bytes with their headers, shared by all "
        "flows. Default: unlimited",
    )
    up: Annotated[BitRate | None, Harder.LOWER] = Field(
        None, description="The same, away from it. Default: unlimited"
    )
    rtt: Annotated[Duration, Harder.HIGHER] = Field(0, description="The whole round trip")
    jitter: Annotated[Duration, Harder.HIGHER] = Field(
        0,
        description="Each one-way delay varies evenly by up to this. Order is kept, so dense traffic "
        "tends to the upper end",
    )
    loss: Annotated[Share, Harder.HIGHER] = Field(0, description="In each direction")
    burst: Annotated[float, typed(_without_unit), Harder.HIGHER] = Field(
        1,
        ge=1,
        le=10_000,
        description="The mean length of a run of losses, in packets (Gilbert-Elliott, all lost in the "
        "bad state). The share stays `loss`, without which it is refused. Default: "
        "independent losses",
    )
    reorder: Annotated[Share, Harder.HIGHER] = Field(
        0,
        description="This share is held back by half the one-way delay, two packets' sending time or 5 "
        "ms, whichever is longest. Only a packet that follows within that time overtakes",
    )
    corrupt: Annotated[Share, Harder.HIGHER] = Field(
        0, description="This share has one bit flipped. The receiver's checksum then drops it"
    )
    duplicate: Annotated[Share, Harder.HIGHER] = Field(0, description="This share arrives twice")
    mtu: Annotated[ByteCount, Harder.LOWER] = Field(
        LARGEST_MTU,
        ge=SMALLEST_MTU,
        le=LARGEST_MTU,
        description="576 to 1500. Hosts learn it by path MTU discovery",
    )
    radio: Radio | None = Field(
        None,
        description="[A radio](links.md#radios) that sleeps, and is slow to wake. A word alone is its `kind`",
    )
    trace: TraceFiles | None = Field(
        None,
        description="[A recorded link](links.md#traces), in place of `down` and `up`. One file alone is"
        " for both",
    )
    queue: Annotated[Queue, typed(_parse_queue)] | None = Field(
        None,
        description="Drop-tail: `40 packets`, `300ms` or `64kB`. The last two become a number of "
        "full-size packets. A long one, such as `3s`, is bufferbloat. Default: one round "
        "trip; at least 40 ms and 16 packets",
    )

    @model_validator(mode="after")
    def _one_source_of_rate(self, info: ValidationInfo) -> Self:
        for direction in () if is_resolved(info) else ("down", "up"):
            if getattr(self, direction) is not None and getattr(self.trace, direction, None) is not None:
                raise Problem("the trace gives this direction's rate; leave one of them out", direction)
        return self

    def overridden(self, changes: dict[str, Any]) -> Self:
        """A rate that is given anew replaces the trace's, and so does a round trip, even beside the trace."""
        if (trace := changes.get("trace", self.trace)) is not None:
            replaced: dict[str, Any] = {"use_rtt": False} if "rtt" in changes else {}
            if "trace" not in changes:
                replaced |= {name: None for name in ("down", "up") if name in changes}
            changes = changes | {"trace": trace.model_copy(update=replaced)}
        return self.model_copy(update=changes)

    def given(self) -> dict[str, Any]:
        """The shape's fields that were set, as opposed to left at their defaults."""
        return {name: getattr(self, name) for name in Shape.model_fields if name in self.model_fields_set}

    def queue_packets(self, rate: float | None) -> int:
        queue, mtu = self.queue, self.mtu
        if queue is not None and queue.packets is not None:
            return queue.packets
        if queue is not None and queue.size is not None:
            size = float(queue.size)
        elif rate is None:
            return LARGEST_QUEUE
        elif queue is not None and queue.seconds is not None:
            size = rate * queue.seconds / 8
        else:
            size = max(SMALLEST_DEFAULT_QUEUE * mtu, rate * max(self.rtt, SHORTEST_DEFAULT_QUEUE) / 8)
        return min(max(1, round(size / mtu)), LARGEST_QUEUE)


# What a report calls each of a shape's single numbers, and how it shows one.
FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "down": ("rate down", format_bit_rate),
    "up": ("rate up", format_bit_rate),
    "mtu": ("MTU", "{:g}".format),
    "rtt": ("round trip", format_duration),
    "jitter": ("jitter", format_duration),
    "burst": ("loss burst", "{:g} packets".format),
    **{name: (name, format_share) for name in ("loss", "reorder", "corrupt", "duplicate")},
}


class LinkSpec(Shape, Carrier):
    between: tuple[Name, Name] | None = Field(
        None,
        description="`[near, far]`. Sites and links form a tree. Default: `[device, cloud]` for `uplink`",
    )
    profile: Text | None = Field(
        None, description="A [preset](links.md#presets), with or without `intermittent`"
    )
    intermittent: bool | None = Field(
        None, description="Whether it drops out now and then. Default: as the profile says"
    )
    congestion: Name = Field(
        "cubic",
        description="TCP's algorithm for hosts that talk over the link, whatever the host machine's is",
    )
    engine: Literal["packet", "tc"] = Field(
        "packet", description="`packet`, or `tc` for the kernel's netem, which [does less](links.md#engines)"
    )


class Link(Model):
    """A resolved link. `group` is the name that the scenario gave it, which a site's copies share."""

    near: str
    far: str
    group: str
    label: str
    shape: Shape
    carrier: Carrier = Carrier()
    intermittent: bool = False
    congestion: str = "cubic"
    engine: str = "packet"


def preset_shape(name: str | None) -> Shape:
    return Shape.model_validate(link_presets()[name].values if name else {}, context={"typed": True})


def link_phrase(text: str) -> tuple[str | None, bool]:
    """The preset and the intermittency that a phrase gives a link."""
    phrase = parse_phrase(text)
    if phrase.has_hardware:
        raise ValueError(f"{text!r} describes hardware, but only a link belongs here")
    return phrase.link, phrase.intermittent
