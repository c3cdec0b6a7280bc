"""Which gates a doubt voids, and the verdict that the rest give."""

from collections.abc import Mapping

from testbed.plan import REFERENCE
from testbed.scoring.recording import Recording
from testbed.scoring.remark import Remark, some_of
from testbed.scoring.result import GateResult, Result, Verdict
from testbed.spec.metrics import METRICS, Basis, Need

# Doubts that question one thing only. Any other, known or not, questions all of its condition.
_QUESTIONS = {
    "starved": Basis.SPEED,
    "host_drifted": Basis.SPEED,
    "link_late": Basis.SPEED,
    "truncated": Basis.REPLIES,
    "secret_in_reply": Basis.REPLIES,
    "scorer_failed": Basis.GRADES,
    "stream_unread": Basis.GRADES,
    "answer_unseen": Basis.GRADES,
    "uncompared": Basis.GRADES,
}


def void_gates(result: Result, recordings: Mapping[str, Recording]) -> None:
    for gate in result.gates:
        doubts = [doubt for doubt in result.doubts if _rests_on(gate, doubt, recordings[gate.condition])]
        gate.voided_by = list(dict.fromkeys(doubt.kind for doubt in doubts))
        if doubts and gate.verdict != "inconclusive":
            names = (
                d.kind + f" in {d.condition}" * (d.condition not in (None, gate.condition)) for d in doubts
            )
            gate.verdict = "inconclusive"
            gate.reason = f"not to be trusted, as it rests on a doubt: {some_of(list(dict.fromkeys(names)))}"


def _rests_on(gate: GateResult, doubt: Remark, recording: Recording) -> bool:
    metric = METRICS[gate.metric]
    if doubt.condition is None:
        return True
    if doubt.gate not in (None, gate.text):
        return False
    if doubt.condition != gate.condition:
        is_graded_by_it = any(load.against == "reference" for load in recording.condition.loads)
        compares = Need.REFERENCE in metric.needs or (is_graded_by_it and Basis.GRADES in metric.rests_on)
        return doubt.condition == REFERENCE and compares
    bases = metric.rests_on
    if Need.VERIFY in metric.needs and recording.writes.were_still_arriving:
        bases |= Basis.SPEED  # At full speed, the missing ones might have come in time.
    return doubt.kind not in _QUESTIONS or _QUESTIONS[doubt.kind] in bases


def failed_starts(result: Result) -> list[str]:
    """The conditions in which the system did not start, and the testbed is not to blame."""
    doubted = {doubt.condition for doubt in result.doubts}
    return [
        name for name, c in result.conditions.items() if c.status == "start_failed" and name not in doubted
    ]


def verdict(result: Result) -> Verdict:
    """One failure that stands is enough to fail. To pass, nothing may be in doubt."""
    if result.status != "complete":
        return "inconclusive"
    verdicts = {gate.verdict for gate in result.gates}
    if (
        "fail" in verdicts
        or failed_starts(result)
        or (result.arm_check and result.arm_check.status == "failed")
    ):
        return "fail"
    return "inconclusive" if result.doubts or "inconclusive" in verdicts else "pass"
