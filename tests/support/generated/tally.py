"""Holds the product's verdicts to the true ones, and counts."""

from collections import Counter, defaultdict
from typing import NamedTuple

from tests.support.generated.gates import TOO_CLOSE

RIGHT, FALSE_PASS, FALSE_FAIL, INCONCLUSIVE = "right", "false pass", "false fail", "inconclusive"
KINDS = (RIGHT, FALSE_PASS, FALSE_FAIL, INCONCLUSIVE, TOO_CLOSE)


class Judged(NamedTuple):
    """One verdict, of a whole system or of a gate."""

    seed: int
    subject: str  # `system`, or the gate's metric.
    true: str
    given: str
    detail: str

    @property
    def kind(self):
        if self.given == "inconclusive":
            return INCONCLUSIVE
        if self.true == TOO_CLOSE:
            return TOO_CLOSE
        return RIGHT if self.given == self.true else FALSE_PASS if self.given == "pass" else FALSE_FAIL

    def __str__(self):
        return f"seed {self.seed}, {self.kind}: {self.detail}"


def judge(seed, gates, truth, result):
    """`result` is a `result.json`, or only an `error` where the product gave none."""
    ranges, given = truth.ranges() if truth else {}, {gate["text"]: gate for gate in result.get("gates", [])}
    judged = []
    for gate in gates:
        own = given.get(str(gate), {"verdict": "inconclusive"})
        said = {key: own[key] for key in ("value", "at_least", "reason") if own.get(key) is not None}
        detail = f"{gate} was truly {ranges.get(gate.name, 'unknown')}, and was given {said}"
        judged.append(Judged(seed, gate.name.split()[0], gate.true_verdict(ranges), own["verdict"], detail))
    true = min((each.true for each in judged), key=("fail", TOO_CLOSE, "pass").index)
    remarks = [result["error"]] if "error" in result else [doubt["text"] for doubt in result["doubts"]]
    detail = "; ".join([f"the system's true verdict is {true}", *remarks])
    return [Judged(seed, "system", true, result.get("verdict", "inconclusive"), detail), *judged]


def counts(judged):
    """By subject, with all `gates` together too: the verdicts of each kind, and how many truly fail."""
    found = defaultdict(Counter)
    for each in judged:
        for subject in [each.subject] + ["gates"] * (each.subject != "system"):
            found[subject].update(["all", each.kind, *["truly fail"] * (each.true == "fail")])
    return found
