"""Gates in a manager's words."""

from testbed.plan import STRESSED
from testbed.report.text import format_metric
from testbed.spec.gates import Gate

_SUBJECTS = {
    "success_rate": "successful requests",
    "reply_rate": "replies, right or wrong",
    "fallback_rate": "answers by fallback",
    "declined_rate": "refusals",
    "wrong_rate": "wrong answers",
    "error_rate": "errors",
    "timeout_rate": "timeouts",
    "silent_failure_rate": "wrong answers with no warning",
    "quality": "task score",
    "quality_retention": "share of the reference's task score",
    "wer": "word error rate",
    "latency_p50": "typical wait",
    "latency_p95": "wait for 19 in 20",
    "latency_p99": "wait for 99 in 100",
    "latency_max": "longest wait",
    "ttft_p50": "typical wait for the first word",
    "ttft_p95": "wait for the first word, for 19 in 20",
    "stall_max": "longest pause in a reply",
    "recovery_time": "recovery after a fault",
    "oom_kills": "crashes for lack of memory",
    "bytes_per_request": "data per request",
}
_COMPARISONS = {">=": "at least", "<=": "at most", "==": "exactly", ">": "over", "<": "under"}


def in_words(gate: Gate, condition: str) -> str:
    subject = _SUBJECTS.get(gate.metric, gate.metric.replace("_", " "))
    # A share is given in full, since 99.95% rounded would be another requirement.
    is_share = format_metric(gate.metric, 1).endswith("%")
    bound = f"{gate.value * 100:g}%" if is_share else format_metric(gate.metric, gate.value).lstrip("~")
    scope = f" during {gate.during}" if gate.during else f" for each {gate.for_each}" if gate.for_each else ""
    return f"{condition}: " * (condition != STRESSED) + f"{subject} {_COMPARISONS[gate.op]} {bound}{scope}"
