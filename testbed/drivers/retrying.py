"""When a retrying client would try again."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from testbed.drivers.driver import Reply
from testbed.spec.requests import Retry
from testbed.workload.failures import Failure

Result = Reply | Failure | None  # None: it timed out.


def wait_before_retry(retry: Retry | None, attempts: int, result: Result) -> float | None:
    """Seconds until the next attempt, or None if this result stands."""
    if retry is None or attempts >= retry.attempts:
        return None
    backoff = retry.backoff * 2.0 ** (attempts - 1)
    if isinstance(result, Reply):
        if result.status != 429 and result.status < 500:
            return None
        return max(backoff, _retry_after(result.headers.get("retry-after", "")))
    return None if result is not None and result.generator_fault else backoff


def _retry_after(header: str) -> float:
    if header.replace(".", "", 1).isdecimal():
        return float(header)
    try:
        moment = parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return 0
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
