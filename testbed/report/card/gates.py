"""Gates in a manager's words."""

from testbed.plan import STRESSED
from testbed.report.text import format_metric
from testbed.spec.gates import Gate
from testbed.spec.metrics import METRICS

_COMPARISONS = {">=": "at least", "<=": "at most", "==": "exactly", ">": "over", "<": "under"}


def in_words(gate: Gate, condition: str) -> str:
    metric = METRICS[gate.metric]
    subject = metric.words or metric.name.replace("_", " ")
    # A share is given in full, since 99.95% rounded would be another requirement.
    is_share = metric.unit == "share"
    bound = f"{gate.value * 100:g}%" if is_share else format_metric(gate.metric, gate.value).lstrip("~")
    words = f"{subject} {_COMPARISONS[gate.op]} {bound} {gate.scope}".rstrip()
    return f"{condition}: " * (condition != STRESSED) + words
