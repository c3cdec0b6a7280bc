"""The suitability score: five dimensions of the stressed condition, weighted by application."""

import math
from collections.abc import Iterable

from testbed.plan import STRESSED, Plan
from testbed.scoring.dimensions import RULES, Targets
from testbed.scoring.recording import Recording
from testbed.scoring.remark import Remark
from testbed.scoring.result import Dimension, Result, Suitability
from testbed.spec.card import Application, Weights
from testbed.spec.quantities import format_duration, format_size

# Both tables are judgements, which docs/card.md explains. Weights are in the order of `RULES`.
WEIGHTS: dict[Application, tuple[float, ...]] = {
    "chat": (0.30, 0.25, 0.20, 0.15, 0.10),
    "speech": (0.35, 0.20, 0.10, 0.25, 0.10),
    "vision": (0.40, 0.15, 0.25, 0.05, 0.15),
    "other": (0.20, 0.20, 0.20, 0.20, 0.20),
}
TARGETS: dict[Application, Targets] = {
    "chat": Targets(wait=2, data=20 * 2**10),
    "speech": Targets(wait=3, data=200 * 2**10),
    "vision": Targets(wait=5, data=500 * 2**10),
    "other": Targets(wait=2, data=50 * 2**10),
}
# Below this, speed alone could make a perfect score.
_LEAST_MEASURED = 0.5
NO_NORMAL_ANSWER = "no_normal_answer"


def lack_of_evidence(recordings: Iterable[Recording]) -> Remark | None:
    """Why a run earns no score. With a wrong key for its model, a system falls back well in every fault."""
    tables = [recording.requests.table for recording in recordings if len(recording.requests)]
    if not tables or any((table["normal"] & ~table["marked"]).any() for table in tables):
        return None
    text = "there is no suitability score, since the normal path never answered in any condition"
    return Remark(kind=NO_NORMAL_ANSWER, text=text)


def suitability(result: Result, plan: Plan) -> Suitability | None:
    """None unless the stressed condition was played to its end, and half of the weight was measured."""
    condition = result.conditions.get(STRESSED)
    if condition is None or condition.status != "complete" or not condition.requests:
        return None
    targets, weights = TARGETS[plan.application], weights_of(plan.application, plan.weights)
    readings = {name: rule.read(condition, targets) for name, rule in RULES.items()}
    measured = [(weights[name], r.value) for name, r in readings.items() if r.value is not None]
    if (total := round(sum(weight for weight, _ in measured), 9)) < _LEAST_MEASURED:
        return None
    mean = _points(sum(weight * value for weight, value in measured) / total)
    # Without it, refusing everything or answering junk would earn the points for speed and thrift.
    ceiling = _points(condition.metrics["success_rate"] or 0)
    words = {"wait": format_duration(targets.wait), "data": format_size(targets.data)}
    return Suitability(
        score=min(mean, ceiling),
        mean=mean,
        ceiling=ceiling,
        application=plan.application,
        failed_gates=sum(gate.verdict == "fail" for gate in result.gates),
        trusted=not result.doubts,
        dimensions={
            name: Dimension(
                score=None if reading.value is None else _points(reading.value),
                weight=round(weights[name], 9),
                formula=RULES[name].formula.format(**words),
                working=reading.working,
            )
            for name, reading in readings.items()
        },
    )


def weights_of(application: Application, overrides: Weights) -> dict[str, float]:
    """Shares that add up to 1."""
    given = overrides.given()
    others = {name: w for name, w in zip(RULES, WEIGHTS[application], strict=True) if name not in given}
    if not others:
        return {name: given[name] / sum(given.values()) for name in RULES}
    scale = max(0, 1 - sum(given.values())) / sum(others.values())
    return {name: given[name] if name in given else others[name] * scale for name in RULES}


def _points(share: float) -> int:
    return math.floor(round(share * 100, 6))
