"""A scored run, with what every one of its reports asks of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from testbed.plan import STRESSED, Plan
from testbed.report import words
from testbed.report.text import interval_of, value_of
from testbed.scoring import sample_size
from testbed.scoring.result import ConditionResult, Suitability, Verdict
from testbed.scoring.run import ScoredRun
from testbed.scoring.suitability import NO_NORMAL_ANSWER
from testbed.spec.gates import Gate


@dataclass(frozen=True)
class GateRow:
    condition: str
    gate: Gate
    label: str
    verdict: Verdict
    value: str
    interval: str
    reason: str | None
    why: list[str]
    is_voided: bool
    warning: str | None  # Of too few samples.


@dataclass(frozen=True)
class SavedRun(ScoredRun):
    @classmethod
    def of(cls, scored: ScoredRun) -> Self:
        return cls(scored.folder, scored.manifest, scored.result, scored.recordings)

    @property
    def plan(self) -> Plan:
        return self.manifest.plan

    @property
    def focus(self) -> str:
        """The condition that speaks for the run: `stressed`, unless another was played alone."""
        return STRESSED if STRESSED in self.result.conditions else list(self.result.conditions)[-1]

    @property
    def played(self) -> dict[str, ConditionResult]:
        return {name: condition for name, condition in self.result.conditions.items() if condition.requests}

    @property
    def suitability(self) -> Suitability | None:
        return self.result.suitability

    @property
    def never_answered(self) -> bool:
        """By its normal path, in any condition."""
        return any(note.kind == NO_NORMAL_ANSWER for note in self.result.notes)

    @property
    def notes(self) -> list[str]:
        """Without the warnings of too few samples, which stand beside their gates."""
        return words.remark_lines(note for note in self.result.notes if note.kind != sample_size.KIND)

    @cached_property
    def gates(self) -> list[GateRow]:
        return [
            GateRow(
                condition=gate.condition,
                gate=sample_size.planned_gate(gate, self.plan),
                label=words.gate_label(gate),
                verdict=gate.verdict,
                value=value_of(gate),
                interval=""
                if gate.value is None
                else interval_of(sample_size.gate_scores(gate, self.result), gate.metric),
                reason=gate.reason,
                why=words.why_lines(gate),
                is_voided=bool(gate.voided_by),
                warning=sample_size.sample_warning(gate, self.result, self.plan),
            )
            for gate in self.result.gates
        ]
