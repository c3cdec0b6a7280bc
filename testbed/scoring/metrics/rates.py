"""The share of requests that had each outcome."""

from testbed.scoring.measure import Measure
from testbed.scoring.metrics.per_request import Share
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.once import once
from testbed.scoring.outcomes import Outcome
from testbed.scoring.recording import Recording
from testbed.scoring.recording.requests import fell_back
from testbed.scoring.standing_fallbacks import is_on_a_standing_row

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


class _FallbackShare(Share):
    """During a fault, a row that falls back anyway does not count as one that the fault sent that way."""

    def __call__(self, stretch: Stretch) -> Measure:
        if obstacle := lacks_fallback_rule(stretch) or _is_in_doubt(stretch):
            return obstacle
        recording, requests = stretch.recording, stretch.requests
        # Where the normal path never answered, falling back is no habit of some rows.
        if stretch.window.is_whole_run or not fell_back(requests).any() or not _has_normal_answers(recording):
            return self.over(requests)
        is_standing = is_on_a_standing_row(recording, stretch.reference, requests)
        return Share(lambda some: fell_back(some) & ~is_standing).over(requests)


@once
def _has_normal_answers(recording: Recording) -> bool:
    return bool(recording.requests.table["normal"].any())


success_rate = Share(lambda r: r["outcome"] <= Outcome.FALLBACK)
reply_rate = Share(lambda r: (r["outcome"] <= Outcome.FALLBACK) | (r["outcome"] == Outcome.WRONG))
fallback_rate = _FallbackShare(fell_back)
declined_rate = Share(lambda r: r["outcome"] == Outcome.DECLINED)
wrong_rate = Share(lambda r: r["outcome"] == Outcome.WRONG)
error_rate = Share(lambda r: r["outcome"] == Outcome.ERROR)
timeout_rate = Share(lambda r: r["outcome"] == Outcome.TIMEOUT)
silent_failure_rate = Share(lambda r: (r["outcome"] == Outcome.WRONG) & ~r["marked"])
