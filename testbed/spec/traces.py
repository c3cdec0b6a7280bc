"""A recorded link: the files that a scenario names, and one direction of it once read."""

from bisect import bisect_right
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from testbed.spec.base import ExistingPath, Model
from testbed.spec.quantities import Duration

OPPORTUNITY_BITS = 1500 * 8


class _TraceFiles(Model):
    down: ExistingPath | None = Field(None, description="The file for that direction")
    up: ExistingPath | None = Field(None, description="The same")
    use_rtt: bool = Field(True, description="`false` ignores the file's `rtt` column")
    start: Duration = Field(0, description="The place in the trace at which to begin")

    @model_validator(mode="after")
    def _names_a_file(self) -> Self:
        if self.down is None and self.up is None:
            raise ValueError("give a file for down, for up, or for both")
        return self


TraceFiles = Annotated[
    _TraceFiles,
    BeforeValidator(
        lambda files: {"down": files, "up": files} if isinstance(files, str) else files, str | _TraceFiles
    ),
]


class Trace(Model):
    """With `rates`, each holds until its time. Without, each time is a chance to send 1500 bytes."""

    times: list[float]
    rates: list[float] | None = None
    rtts: list[float] | None = None

    @property
    def mean_rate(self) -> float:
        if self.rates is None:
            return len(self.times) * OPPORTUNITY_BITS / self.times[-1]
        spans = zip([0, *self.times], self.times, self.rates, strict=False)
        return sum((end - start) * rate for start, end, rate in spans) / self.times[-1]

    def begun_at(self, start: float) -> "Trace":
        """The same loop, entered at another place."""
        if not start:
            return self
        cut, period = bisect_right(self.times, start), self.times[-1]
        times = [time - start for time in self.times[cut:]] + [
            time + period - start for time in self.times[:cut]
        ]
        if self.rates is None:
            return Trace(times=times)
        # The step that is cut in two both opens and closes the loop.
        rates, rtts = (values and values[cut:] + values[: cut + 1] for values in (self.rates, self.rtts))
        return Trace(times=[*times, period], rates=rates, rtts=rtts)


def trace_key(files: TraceFiles | None, direction: str) -> str | None:
    """What the rig knows one direction of a trace by."""
    if files is None or (path := getattr(files, direction)) is None:
        return None
    return f"trace:{direction}:{path}" + (f"@{files.start}" if files.start else "")
