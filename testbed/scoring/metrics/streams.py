"""The metrics of streamed answers."""

import numpy as np

from testbed.scoring.measure import Measure
from testbed.scoring.metrics.per_request import Percentile, Waits
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.once import once
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording.tables import Table, Times

# For each that has a pace. Past that, the few are likely to be buffered too, and held up by a lost packet.
_MOST_AT_ONCE = 4


def _first_content(requests: Table) -> Waits:
    never = requests["streamed"] & (requests["outcome"] == Outcome.TIMEOUT) & np.isnan(requests["ttft"])
    return Waits(np.where(never, requests["latency"] - requests["paused"], requests["ttft"]), never)


def _no_content(requests: Table) -> Measure:
    asked = requests["streamed"].any()
    return Measure(reason="no stream gave any content" if asked else "no request asked for a stream")


ttft_p50 = Percentile(_first_content, 50, _no_content)
ttft_p95 = Percentile(_first_content, 95, _no_content)


def tokens_per_second(stretch: Stretch) -> Measure:
    """Pooled, since a short answer that arrives in one burst has an absurd rate of its own."""
    if not len(streams := _with_content(stretch)):
        return _no_content(stretch.requests)
    times = streams["streamed_for"] + _silence(streams)
    is_paced = (times > 0) & ~streams["at_once"]
    if not is_paced.any():
        return Measure(reason="every stream's content came at once")
    if streams["at_once"].sum() > _MOST_AT_ONCE * is_paced.sum():
        return Measure(reason="nearly every stream's content came at once")
    return Measure(round(float(streams["later_tokens"][is_paced].sum() / times[is_paced].sum()), 9))


def stall_max(stretch: Stretch) -> Measure:
    if not len(streams := _with_content(stretch)):
        return _no_content(stretch.requests)
    longest = round(float(max(streams["stall"].max(), _silence(streams).max())), 9)
    if (streams["outcome"] == Outcome.TIMEOUT).any():
        return Measure(longest, longest, "a stream was unfinished at its deadline")
    return Measure(longest)


@once
def _with_content(stretch: Stretch) -> Table:
    return stretch.requests.compress(~np.isnan(stretch.requests["ttft"]))


def _silence(streams: Table) -> Times:
    """From a stream's last content until its deadline, for those that timed out."""
    since = streams["latency"] - streams["ttft"] - streams["streamed_for"]
    since = np.where(
        streams["in_steps"], np.minimum(since, streams["stall"]), since
    )  # Other steps took some.
    return np.where(streams["outcome"] == Outcome.TIMEOUT, np.maximum(since, 0), 0)
