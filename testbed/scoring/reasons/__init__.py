"""Why a gate failed. A false reason is worse than none, so what the record does not show is `unknown`."""

import logging
from collections.abc import Mapping
from dataclasses import replace

from testbed.history.folder import RunFolder
from testbed.plan import REFERENCE
from testbed.scoring import groups
from testbed.scoring.metrics.recovery import after
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.reasons.of_requests import reasons_of_requests
from testbed.scoring.reasons.of_totals import OF_TOTALS
from testbed.scoring.reasons.phrases import unknown
from testbed.scoring.recording import Recording
from testbed.scoring.recovery.bursts import without_harmless_bursts
from testbed.scoring.result import GateResult, Reason
from testbed.scoring.windows import by_name
from testbed.spec.gates import Gate


def explain(
    judged: GateResult, gate: Gate, recordings: Mapping[str, Recording], folder: RunFolder
) -> list[Reason]:
    """Never none. No verdict is lost to a fault in its explanation."""
    try:
        stretch = _judged_in(judged, gate, recordings[judged.condition], recordings.get(REFERENCE))
        if gate.metric not in OF_TOTALS:
            found = reasons_of_requests(judged, gate, stretch, folder)
        else:
            is_too_much = (judged.value or judged.at_least or 0) >= gate.value and not gate.op.startswith(">")
            found = list(OF_TOTALS[gate.metric](stretch)) if is_too_much else []
    except Exception:
        logging.getLogger(__name__).exception("`%s` was not explained", gate.text)
        return [unknown("the record could not be followed")]
    return found or [unknown("nothing in the record accounts for it")]


def _judged_in(judged: GateResult, gate: Gate, recording: Recording, reference: Recording | None) -> Stretch:
    faults = by_name(recording.condition.faults).get(gate.fault_name or "", [])
    is_on_a_burst = any(fault.spec.request_rate for fault in faults)
    whole = Stretch.whole(recording if is_on_a_burst else without_harmless_bursts(recording), reference)
    if gate.for_each is not None:
        named = {f"{gate.for_each}={value}": own for value, own in groups.split(recording, gate.for_each)}
        return replace(whole, requests=named[str(judged.group)])
    return after(whole, faults) if gate.after else whole.during(faults) if gate.during else whole
