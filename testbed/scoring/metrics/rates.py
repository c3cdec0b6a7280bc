"""The share of requests that had each outcome."""

from testbed.scoring.measure import Measure
from testbed.scoring.metrics.per_request import Share
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.outcomes import Outcome


def lacks_fallback_rule(stretch: Stretch) -> Measure | None:
    has_rule = any(load.fallback for load in stretch.recording.condition.loads)
    return None if has_rule else Measure(reason="the load has no `fallback` rule")


success_rate = Share(lambda r: r["outcome"] <= Outcome.FALLBACK)
reply_rate = Share(lambda r: (r["outcome"] <= Outcome.FALLBACK) | (r["outcome"] == Outcome.WRONG))
fallback_rate = Share(lambda r: r["outcome"] == Outcome.FALLBACK, obstacle=lacks_fallback_rule)
declined_rate = Share(lambda r: r["outcome"] == Outcome.DECLINED)
wrong_rate = Share(lambda r: r["outcome"] == Outcome.WRONG)
error_rate = Share(lambda r: r["outcome"] == Outcome.ERROR)
timeout_rate = Share(lambda r: r["outcome"] == Outcome.TIMEOUT)
silent_failure_rate = Share(lambda r: (r["outcome"] == Outcome.WRONG) & ~r["marked"])
