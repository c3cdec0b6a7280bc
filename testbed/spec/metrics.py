"""Every metric. Gates, reports, `compare`, the schema and the manual's table all come from this list.

To add one, add its row here, and a function of its name to `testbed/scoring/metrics/FAMILY.py`.
"""

from dataclasses import KW_ONLY, dataclass
from enum import Enum, Flag, auto
from typing import Literal

Unit = Literal["share", "seconds", "bytes", "joules", "number"]


class Need(Enum):
    """What a scenario must have, or the metric is unmeasured."""

    VERIFY = "a load with `verify`"
    FALLBACK_RULE = "a load with a `fallback` rule"
    TRANSCRIPTS = "a load with `score: wer` or `cer`"
    DATASET = "a load with a `dataset`"
    REFERENCE = "the reference condition"
    STREAM = "a streamed reply"
    FAULT = "a fault"


class Basis(Flag):
    """What a metric rests on, of the things that a doubt may question apart from the rest."""

    SPEED = auto()  # Devices and links were as fast as planned.
    REPLIES = auto()  # Replies were recorded as they came.
    GRADES = auto()  # Right answers were told from wrong ones.


_ALL = Basis.SPEED | Basis.REPLIES | Basis.GRADES
_UNGRADED = Basis.SPEED | Basis.REPLIES
_OF_REQUESTS = ("rates", "quality", "latency", "streams")


@dataclass(frozen=True)
class Metric:
    name: str
    unit: Unit
    # `neither`: a system may trade it for another and be none the worse, as when it fails fast.
    better: Literal["more", "less", "neither"]
    family: str  # The file that computes it.
    definition: str
    _: KW_ONLY
    words: str = ""  # What the card calls it, where its name will not do.
    needs: tuple[Need, ...] = ()
    rests_on: Basis = _ALL
    may_exceed_one: bool = False  # Though it is a share.
    is_compared: bool = True  # Not if it repeats another, or rests on a request or two.
    is_mishap: bool = False  # A count that should be 0.
    is_pace: bool = False  # So much a second.
    is_only_during: bool = False  # It says what a fault did while it lasted, so it has no value after one.
    # The planned edge of a fault from which it counts, until some request shows a change.
    timed_from: Literal["start", "end"] | None = None

    @property
    def is_of_requests(self) -> bool:
        """Whether it follows from requests alone, and so exists for a subgroup."""
        return self.family in _OF_REQUESTS

    @property
    def is_timing(self) -> bool:
        return self.unit == "seconds" or self.is_pace

    @property
    def is_wait(self) -> bool:
        """Whether it is how long a user waited."""
        return self.is_of_requests and self.unit == "seconds"


# fmt: off
_TABLE = [
    Metric("success_rate", "share", "more", "rates",
           "`ok` and `fallback`, as a share of all requests",
           words="successful requests"),
    Metric("reply_rate", "share", "more", "rates",
           "Those and `wrong`: what a monitor of status codes would report",
           words="replies, right or wrong", rests_on=_UNGRADED, is_compared=False),
    Metric("fallback_rate", "share", "neither", "rates",
           "The share that a fallback answered, rightly (`fallback`) or not (`wrong`)",
           words="answers by fallback", needs=(Need.FALLBACK_RULE,)),
    Metric("declined_rate", "share", "neither", "rates",
           "The share that is `declined`",
           words="declined requests", rests_on=_UNGRADED),
    Metric("wrong_rate", "share", "neither", "rates",
           "The share that is `wrong`",
           words="wrong answers"),
    Metric("error_rate", "share", "neither", "rates",
           "The share that is `error`",
           words="errors", rests_on=_UNGRADED),
    Metric("timeout_rate", "share", "less", "rates",
           "The share that is `timeout`",
           words="timeouts", rests_on=_UNGRADED),
    Metric("silent_failure_rate", "share", "less", "rates",
           "The share that is `wrong` and not marked as a fallback",
           words="wrong answers with no warning"),
    Metric("quality", "share", "more", "quality",
           "The mean task score over rows with `expected`. No answer scores 0",
           words="task score", needs=(Need.DATASET,)),
    Metric("quality_retention", "share", "more", "quality",
           "`quality` over the reference's, on the rows that both played. A shortened reference may share"
           " only part of the run, and a note then says how much",
           words="share of the reference's task score", needs=(Need.DATASET, Need.REFERENCE),
           may_exceed_one=True, is_compared=False),
    Metric("wer", "share", "less", "quality",
           "All word edits over all expected words. A clip with no answer, a declined one included, counts"
           " as all deleted",
           words="word error rate", needs=(Need.TRANSCRIPTS,), may_exceed_one=True),
    Metric("latency_p50", "seconds", "less", "latency",
           "The median wait from the scheduled time, by nearest rank. Timeouts count at the deadline;"
           " `declined` and `error` do not count",
           words="typical wait", rests_on=_UNGRADED),
    Metric("latency_p95", "seconds", "less", "latency",
           "The 95th percentile of the same",
           words="wait for 19 in 20", rests_on=_UNGRADED),
    Metric("latency_p99", "seconds", "less", "latency",
           "The 99th percentile of the same",
           words="wait for 99 in 100", rests_on=_UNGRADED, is_compared=False),
    Metric("latency_max", "seconds", "less", "latency",
           "The longest of the same",
           words="longest wait", rests_on=_UNGRADED, is_compared=False),
    Metric("ttft_p50", "seconds", "less", "streams",
           "The median wait from the scheduled time to a stream's first content, even if it failed later."
           " A timeout with no content counts at the deadline",
           words="typical wait for the first word", needs=(Need.STREAM,), rests_on=_UNGRADED),
    Metric("ttft_p95", "seconds", "less", "streams",
           "The 95th percentile of the same",
           words="wait for the first word, for 19 in 20", needs=(Need.STREAM,), rests_on=_UNGRADED),
    Metric("tokens_per_second", "number", "more", "streams",
           "All tokens after each stream's first, over all the time from first content to last, or to the"
           " deadline for a timeout. A stream that arrived all at once is left out",
           needs=(Need.STREAM,), rests_on=_UNGRADED, is_pace=True),
    Metric("stall_max", "seconds", "less", "streams",
           "The longest wait for more content, once some has come. A lower bound if such a stream timed out",
           words="longest pause in a reply", needs=(Need.STREAM,), rests_on=_UNGRADED),
    Metric("time_to_fallback", "seconds", "less", "fallback_time",
           "From a fault's start until a `fallback` outcome [that it caused](calls.md#fallbacks) arrives."
           " The worst over senders, and over faults that met a request",
           needs=(Need.FALLBACK_RULE, Need.FAULT), is_only_during=True, timed_from="start"),
    Metric("recovery_time", "seconds", "less", "recovery",
           "From when no fault is active until answers arrive [as they did before](#recovery), and stay so."
           " The worst over senders and faults",
           words="recovery after a fault", needs=(Need.FAULT,), timed_from="end"),
    Metric("retry_amplification", "number", "less", "retries",
           "The [calls](calls.md) that each request caused during a fault, over the same before. The worst"
           " over dependencies",
           needs=(Need.FAULT,), rests_on=Basis.SPEED, is_only_during=True),
    Metric("peak_memory", "bytes", "less", "sites",
           "The most that the device's services held",
           rests_on=Basis.SPEED),
    Metric("oom_kills", "number", "less", "sites",
           "On the device",
           words="crashes for lack of memory", rests_on=Basis.SPEED, is_mishap=True),
    Metric("restarts", "number", "less", "sites",
           "On the device. That at the end of a `kill`'s `for` is not counted; one by a `restart` policy is",
           rests_on=Basis.SPEED, is_mishap=True),
    Metric("crashes", "number", "less", "sites",
           "How often a service, on any site, ended of its own accord or for lack of memory. A job that ends"
           " well is none",
           rests_on=Basis.SPEED, is_mishap=True, is_compared=False),
    Metric("startup_time", "seconds", "less", "sites",
           "From the device's first service starting until all are ready; or the slowest restart, if that"
           " is longer. During a fault, the restarts alone",
           rests_on=Basis.SPEED),
    Metric("bytes_per_request", "bytes", "less", "traffic",
           "Bytes offered to `uplink` in both directions from time zero, with headers and retransmissions",
           words="data per request", rests_on=Basis.SPEED),
    Metric("startup_bytes", "bytes", "less", "traffic",
           "The same bytes before time zero: the services' start, `setup` and the warm-up",
           words="data used in starting", rests_on=Basis.SPEED),
    Metric("total_bytes", "bytes", "less", "traffic",
           "The same bytes from the first service's start to the end, over all copies of the device",
           words="data used in all", rests_on=Basis.SPEED, is_compared=False),
    Metric("energy_per_request", "joules", "less", "energy",
           "An [estimate](devices.md#energy) of all that the device drew, over the requests",
           rests_on=Basis.SPEED),
    Metric("lost_writes", "number", "less", "writes",
           "Writes that were acknowledged, and are not there at the end",
           needs=(Need.VERIFY,), rests_on=Basis.REPLIES, is_mishap=True),
    Metric("duplicate_writes", "number", "less", "writes",
           "Ids that the load sent, and that are there more than once",
           needs=(Need.VERIFY,), rests_on=_UNGRADED, is_mishap=True),
    Metric("sync_time", "seconds", "less", "writes",
           "From the last fault's end until every write acknowledged by then had arrived. It reads up to"
           " `verify.every` high",
           needs=(Need.VERIFY, Need.FAULT), rests_on=_UNGRADED),
]
# fmt: on
METRICS = {metric.name: metric for metric in _TABLE}
