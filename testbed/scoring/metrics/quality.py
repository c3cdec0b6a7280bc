"""How good the answers were."""

import numpy as np

from testbed.scoring.measure import NO_REQUESTS, Measure
from testbed.scoring.metrics.per_request import Share
from testbed.scoring.metrics.stretch import Stretch

quality = Share(lambda requests: requests["score"], "no row has an `expected` answer")


def quality_retention(stretch: Stretch) -> Measure:
    if stretch.reference is None:
        return Measure(reason="the run has no reference condition")
    if (own := quality(stretch)).value is None:
        return own
    scores, theirs = stretch.requests["score"], stretch.requests["reference"]
    paired = ~np.isnan(scores) & ~np.isnan(theirs)
    if not paired.any():
        return Measure(reason="the reference played none of these rows")
    if (possible := theirs[paired].sum()) == 0:
        return Measure(reason="the reference scored 0 on these rows")
    return Measure(round(float(scores[paired].sum() / possible), 12))


def wer(stretch: Stretch) -> Measure:
    requests = stretch.requests
    if not (words := int(requests["words"].sum())):
        if requests["errors"].any():
            return Measure(reason="every clip was silent, so there are no words to divide the errors by")
        return Measure(reason="no transcript was scored by `wer` or `cer`") if len(requests) else NO_REQUESTS
    return Measure(int(requests["errors"].sum()) / words)
