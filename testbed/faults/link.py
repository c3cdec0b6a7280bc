"""`link`: a link has another shape for a while."""

from typing import Literal, Self

from pydantic import model_validator

from testbed.faults.base import FaultKind, Surroundings
from testbed.spec.base import Name, Problem, Text
from testbed.spec.harder import Harder
from testbed.spec.links import Shape, link_phrase, preset_shape


class LinkChange(FaultKind, Shape):
    rank = 2
    target_kind = "link"

    fault: Literal["link"]
    link: Name = "uplink"
    profile: Text | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.profile is None and not self.given():
            raise ValueError("a link fault needs a profile or a link field, such as rtt")
        return self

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
