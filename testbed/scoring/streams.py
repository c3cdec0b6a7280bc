"""The metrics of streamed answers."""

import numpy as np

from testbed.scoring.measure import Measure
from testbed.scoring.metrics import percentiles
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Table

_METRICS = ("ttft_p50", "ttft_p95", "tokens_per_second", "stall_max")
_NO_CONTENT = Measure(reason="no stream gave any content")


def stream_metrics(requests: Table) -> dict[str, Measure]:
    if not requests["streamed"].any():
        return dict.fromkeys(_METRICS, Measure(reason="no request asked for a stream"))
    streams = requests[requests["streamed"]]
    began, timed_out = ~np.isnan(streams["ttft"]), streams["outcome"] == Outcome.TIMEOUT
    counted = began | timed_out
    if not counted.any():
        return dict.fromkeys(_METRICS, _NO_CONTENT)
    waits = np.where(began, streams["ttft"], streams["latency"])[counted]
    return {
        **percentiles({"ttft_p50": 50, "ttft_p95": 95}, waits, ~began[counted]),
        "tokens_per_second": _pace(streams[began]),
        "stall_max": _longest_stall(streams[began]),
    }


def _silence(streams: Table) -> Table:
    """From a stream's last content until its deadline, for those that timed out."""
    since = streams["latency"] - streams["ttft"] - streams["streamed_for"]
    return np.where(streams["outcome"] == Outcome.TIMEOUT, np.maximum(since, 0), 0)


def _pace(streams: Table) -> Measure:
    """Pooled, since a short answer that arrives in one burst has an absurd rate of its own."""
    times = streams["streamed_for"] + _silence(streams)
    if not (times > 0).any():
        return Measure(reason="every stream's content came at once") if len(streams) else _NO_CONTENT
    later_tokens = np.maximum(streams["tokens"][times > 0] - 1, 0)  # The first starts the clock.
    return Measure(round(float(later_tokens.sum() / times.sum()), 9))


def _longest_stall(streams: Table) -> Measure:
    if not len(streams):
        return _NO_CONTENT
    longest = round(float(max(streams["stall"].max(), _silence(streams).max())), 9)
    if (streams["outcome"] == Outcome.TIMEOUT).any():
        return Measure(longest, longest, "a stream was unfinished at its deadline")
    return Measure(longest)
