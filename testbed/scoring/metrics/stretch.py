"""What a metric is computed over."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from testbed.faults.occurrence import Fault
from testbed.scoring.recording import Recording
from testbed.scoring.recording.tables import Table
from testbed.scoring.windows import Window


@dataclass(frozen=True, eq=False)
class Stretch:
    """All of a condition, the time in or after some of its faults, one subgroup's requests, or one site."""

    recording: Recording
    reference: Recording | None
    faults: Sequence[Fault]
    window: Window
    requests: Table
    site: str | None = None  # None: the device, with all its copies.

    @classmethod
    def whole(cls, recording: Recording, reference: Recording | None) -> Self:
        condition = recording.condition
        return cls(
            recording, reference, condition.faults, Window.whole_run(condition), recording.requests.table
        )

    def during(self, faults: Sequence[Fault]) -> "Stretch":
        window, played = Window(self.recording.condition, faults), self.recording.requests
        requests = played.table.take(window.positions(played.at, played.table["site"]))
        return Stretch(self.recording, self.reference, faults, window, requests)
