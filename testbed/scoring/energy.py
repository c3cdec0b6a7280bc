"""An estimate of the device's energy."""

from collections.abc import Sequence

from testbed.scoring.measure import Measure, Span
from testbed.scoring.recording import Recording


def energy_per_request(recording: Recording, spans: Sequence[Span], requests: int) -> Measure:
    return Measure(reason="no figure for this device's power has a source")
