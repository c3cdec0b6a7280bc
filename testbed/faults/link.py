"""`link`: a link has another shape for a while."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import Field, model_validator

from testbed.faults.base import FaultKind, Surroundings
from testbed.faults.ranges import Ranges, Span
from testbed.spec.base import Name, Problem, Text
from testbed.spec.harder import Harder
from testbed.spec.links import FIGURES, Shape, link_phrase, preset_shape

# Each with its unit's size in a shape's own numbers.
_DRAWN = {
    "down": (Span(10, 2000, "kbit"), 1e3),
    "up": (Span(10, 2000, "kbit"), 1e3),
    "rtt": (Span(200, 5000, "ms"), 1e-3),
    "jitter": (Span(20, 1000, "ms"), 1e-3),
    "loss": (Span(1, 40, "%"), 0.01),
    "reorder": (Span(1, 30, "%"), 0.01),
    "corrupt": (Span(0.5, 10, "%"), 0.01),
    "duplicate": (Span(1, 30, "%"), 0.01),
}


class LinkChange(FaultKind, Shape):
    rank = 2
    counts = "packets"
    target_kind = "link"

    fault: Literal["link"]
    link: Name = "uplink"
    profile: Text | None = Field(None, description="A preset, which replaces the whole shape")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.profile is None and not self.given():
            raise ValueError("a link fault needs a profile or a link field, such as rtt")
        return self

    @classmethod
    def ranges(cls, target: str, around: Surroundings) -> Iterator[Ranges]:
        """Each makes one figure worse than the link's own, so that none is a change for the better."""
        own = around.link(target).shape
        for key, (span, unit) in _DRAWN.items():
            if own.trace is not None and key in ("down", "up", "rtt"):
                continue  # The trace sets it, and has no one value to be worse than.
            value = getattr(own, key)
            if worse := span if value is None else span.twice_as_hard_as(value / unit, own.harder(key)):
                yield {key: worse}

    @property
    def noun(self) -> str:
        return "link change"

    @property
    def details(self) -> list[str]:
        given = self.given()
        if self.profile is not None:  # It has set every field, and those that it left at rest say nothing.
            given = {key: value for key, value in given.items() if value != Shape.model_fields[key].default}
        said = [
            f"{label} {'unlimited' if given[key] is None else show(given[key])}"
            for key, (label, show) in FIGURES.items()
            if key in given
        ]
        return [
            *filter(None, [self.profile]),
            *said,
            *(f"another {key}" for key in given if key not in FIGURES),
        ]

    @property
    def shape(self) -> Shape:
        return self

    def harder(self, key: str) -> Harder | None:
        """The other shape may be a better one, so more of it need not be harder."""
        return None if key in ("for", "every") else super().harder(key)

    def resolved(self, around: Surroundings) -> Self:
        if self.profile is None:
            return self
        try:
            preset, intermittent = link_phrase(self.profile)
        except ValueError as error:
            raise Problem(str(error), "profile") from error
        if intermittent:
            raise Problem("a link fault cannot be intermittent; use an outage with `every`", "profile")
        # A profile replaces the whole shape, so that "3G" after "2G rural" does not keep its loss.
        return self.model_copy(update=dict(preset_shape(preset)) | self.given())
