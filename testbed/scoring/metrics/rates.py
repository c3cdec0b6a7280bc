"""The share of requests that had each outcome."""

from testbed.scoring.measure import Measure
from testbed.scoring.metrics.per_request import Share
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording.requests import fell_back

_NEGLIGIBLE = 0.02
STANDBY_IN_DOUBT = "the standby's calls could not all be put down to requests, or told from probes"


def lacks_fallback_rule(stretch: Stretch) -> Measure | None:
    has_rule = any(load.fallback for load in stretch.recording.condition.loads)
    return None if has_rule else Measure(reason="the load has no `fallback` rule")


def _is_in_doubt(stretch: Stretch) -> Measure | None:
    requests = stretch.requests
    if requests["standby_in_doubt"].sum() <= _NEGLIGIBLE * len(requests):
        return None
    return Measure(None, float(fell_back(requests).mean()) or None, STANDBY_IN_DOUBT)


success_rate = Share(lambda r: r["outcome"] <= Outcome.FALLBACK)
reply_rate = Share(lambda r: (r["outcome"] <= Outcome.FALLBACK) | (r["outcome"] == Outcome.WRONG))
fallback_rate = Share(
    fell_back, obstacle=lambda stretch: lacks_fallback_rule(stretch) or _is_in_doubt(stretch)
)
declined_rate = Share(lambda r: r["outcome"] == Outcome.DECLINED)
wrong_rate = Share(lambda r: r["outcome"] == Outcome.WRONG)
error_rate = Share(lambda r: r["outcome"] == Outcome.ERROR)
timeout_rate = Share(lambda r: r["outcome"] == Outcome.TIMEOUT)
silent_failure_rate = Share(lambda r: (r["outcome"] == Outcome.WRONG) & ~r["marked"])
