"""Warns of gates that the scenario gives nothing to measure, before a run is spent on finding out."""

from testbed.plan import Condition


def gate_notes(condition: Condition, has_reference: bool) -> list[str]:
    loads = condition.loads
    streams = any(step.protocol.endswith("chat") for load in loads for step in load.as_steps())
    needs = [
        ("lost_writes duplicate_writes sync_time", "a load with `verify`", any(x.verify for x in loads)),
        ("fallback_rate time_to_fallback", "a load with a `fallback` rule", any(x.fallback for x in loads)),
        ("wer", "a load with `score: wer` or `cer`", any(x.score in ("wer", "cer") for x in loads)),
        ("quality quality_retention", "a load with a `dataset`", any(x.dataset for x in loads)),
        ("quality_retention", "the reference condition", has_reference),
        ("ttft_p50 ttft_p95 tokens_per_second stall_max", "a streamed `protocol`", streams),
        ("recovery_time time_to_fallback retry_amplification sync_time", "a fault", bool(condition.faults)),
    ]
    return [
        f"The gate `{gate.text}` will be inconclusive: {gate.metric} needs {need}."
        for gate in condition.gates
        for metrics, need, is_met in needs
        if gate.metric in metrics.split() and not is_met
    ]
