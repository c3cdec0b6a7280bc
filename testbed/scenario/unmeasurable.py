"""Warns of gates that the scenario gives nothing to measure, before a run is spent on finding out."""

from testbed.plan import Condition
from testbed.spec.metrics import METRICS, Need
from testbed.spec.requests import Step
from testbed.spec.urls import transport_of


def _may_stream(step: Step) -> bool:
    if transport_of(step.url) == "mqtt":
        return False
    return step.stream is not False and step.protocol != "openai-transcription"


def is_gate_note(note: str) -> bool:
    return note.startswith("The gate `")


def gate_notes(condition: Condition, has_reference: bool) -> list[str]:
    loads = condition.loads
    is_met = {
        Need.VERIFY: any(load.verify for load in loads),
        Need.FALLBACK_RULE: any(load.fallback for load in loads),
        Need.TRANSCRIPTS: any(load.score in ("wer", "cer") for load in loads),
        Need.DATASET: any(load.dataset for load in loads),
        Need.REFERENCE: has_reference,
        Need.STREAM: any(_may_stream(step) for load in loads for step in load.as_steps()),
        Need.FAULT: bool(condition.faults),
    }
    return [
        f"The gate `{gate.text}` will be inconclusive: {gate.metric} needs {need.value}."
        for gate in condition.gates
        for need in METRICS[gate.metric].needs
        if not is_met[need]
    ]
