"""Gates: `METRIC OP VALUE`, optionally `during NAME`, `after NAME` or `for each FIELD`."""

import operator
import re
from collections.abc import Callable

from testbed.spec.base import Model
from testbed.spec.fields import plain_name
from testbed.spec.metrics import METRICS, Unit
from testbed.spec.quantities import parse_duration, parse_in, parse_share, parse_size
from testbed.spec.suggest import unknown

OPERATORS: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
ONE_SCOPE = "a gate takes one of `during`, `after` and `for each`"
_JOULES = {"mJ": 1e-3, "J": 1, "kJ": 1e3, "mWh": 3.6, "Wh": 3600}
_SPELLINGS = {"≥": ">=", "≤": "<=", "=": "=="}
_GATE = re.compile(r"\s*(\w+)\s*([<>=≥≤!]+)\s*(.+?)(?:\s+(during|after|for\s+each)\s+(.+?))?\s*", re.I)
_QUALIFIER = re.compile(r"\s(during|for\s+each)\s", re.IGNORECASE)
_CORRECT = re.compile(r"\s*([<>=≥≤!]+)\s*(.+?)\s*")


class Gate(Model):
    text: str
    metric: str
    op: str
    value: float
    during: str | None = None
    after: str | None = None
    for_each: str | None = None

    @property
    def fault_name(self) -> str | None:
        return self.during or self.after

    @property
    def scope(self) -> str:
        """Such as "during blackout". Empty for a whole condition."""
        scopes = {"during": self.during, "after": self.after, "for each": self.for_each}
        return "".join(f"{word} {name}" for word, name in scopes.items() if name)


class Threshold(Model):
    """The task scores that count as right."""

    op: str
    value: float

    def holds(self, score: float) -> bool:
        return OPERATORS[self.op](round(score, 9), round(self.value, 9))


def parse_operator(text: str) -> str:
    op = _SPELLINGS.get(text, text)
    if op not in OPERATORS:
        raise ValueError(unknown("comparison", text, OPERATORS))
    return op


def parse_bound(text: str, unit: Unit) -> float:
    if unit == "seconds":
        return parse_duration(text)
    if unit == "bytes":
        return parse_size(text)
    if unit == "joules":
        return parse_in(_JOULES, "energy", "5J")(text)
    is_number = re.fullmatch(r"\d{1,15}(\.\d+)?", text)
    if unit == "share":
        # Below 1 a bare number can only be a fraction; 1 and 80 could be either.
        return float(text) if is_number and float(text) < 1 else parse_share(text)
    if not is_number:
        raise ValueError(f"{text!r} is not a plain number")
    return float(text)


def _check_range(gate: Gate, bound: str) -> None:
    if gate.op == "<" and gate.value == 0:
        raise ValueError(f"{gate.metric} is never below 0; write <= {bound}")
    is_capped = METRICS[gate.metric].unit == "share" and not METRICS[gate.metric].may_exceed_one
    if is_capped and (gate.value > 1 or (gate.op == ">" and gate.value == 1)):
        raise ValueError(f"{gate.metric} is never over 100%")


def parse_gate(text: str) -> Gate:
    match = _GATE.fullmatch(text) if len(text) <= 300 else None
    if match is None:
        raise ValueError(f"{text[:80]!r} is not a gate, such as: success_rate >= 80% during blackout")
    metric = match[1].lower()
    if metric not in METRICS:
        raise ValueError(unknown("metric", match[1], METRICS))
    value = parse_bound(match[3], METRICS[metric].unit)
    gate = Gate(text=text.strip(), metric=metric, op=parse_operator(match[2]), value=value)
    _check_range(gate, match[3])
    if match[4] is None:
        return gate
    if (other := _QUALIFIER.search(match[5])) and other[1][0].lower() != match[4][0].lower():
        raise ValueError(ONE_SCOPE)
    if (word := match[4].lower()) == "after" and METRICS[metric].is_only_during:
        raise ValueError(f"{metric} is measured while a fault lasts; write `during {match[5]}`")
    if word in ("during", "after"):
        return gate.model_copy(update={word: match[5]})
    if not METRICS[metric].is_of_requests:
        raise ValueError(f"{metric} belongs to the whole system, so it has no value for each subgroup")
    return gate.model_copy(update={"for_each": plain_name(match[5])})


def parse_correct(text: str) -> Threshold:
    """Reads a load's `correct`, or raises a ValueError that says what is wrong with it."""
    match = _CORRECT.fullmatch(text) if len(text) <= 300 else None
    if match is None:
        raise ValueError(f"{text[:80]!r} is not a comparison with a share, such as >= 50%")
    threshold = Threshold(op=parse_operator(match[1]), value=parse_bound(match[2], "share"))
    if threshold.value > 1:
        raise ValueError(f"{match[2]} is over 100%")
    return threshold
