"""What qualifies a condition's numbers, without casting doubt on them."""

from collections.abc import Iterator

from testbed.scoring.cpu_speed import speed_notes
from testbed.scoring.language_models import model_notes
from testbed.scoring.metrics import measure
from testbed.scoring.metrics.recovery import recoveries
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.reference import partly_paired
from testbed.scoring.remark import Remark, some_of
from testbed.scoring.result import ConditionResult
from testbed.scoring.senders import LONGEST_GAP, sender_name
from testbed.spec.quantities import format_duration


def notes(whole: Stretch, scored: ConditionResult) -> list[Remark]:
    found = dict.fromkeys(_notes(whole, scored))
    return [Remark(kind=kind, text=text, condition=whole.recording.condition.name) for kind, text in found]


def _notes(whole: Stretch, scored: ConditionResult) -> Iterator[tuple[str, str]]:
    recording = whole.recording
    yield from (("plan", text) for text in recording.condition.notes)
    yield from ((r["kind"], r["detail"]) for r in recording.timeline.remarks if r["type"] == "note")
    for load in scored.loads.values():
        if load.perturbations:
            yield "perturbed", f"input was perturbed: {', '.join(load.perturbations)}"
        if load.against == "reference":
            yield "against", "answers are judged by the reference's, which may themselves be wrong"
    if scored.unchecked and any(load.against == "expected" for load in scored.loads.values()):
        which = f"{scored.unchecked} of the answers were not" if scored.checked else "no answer was"
        yield (
            "unchecked",
            f"{which} checked, for lack of `expected`: right or not, such an answer counts as a success, "
            "so wrong_rate and silent_failure_rate may be too low",
        )
    for name, count in recording.requests.unchecked_redirects.items():
        yield (
            "redirected",
            f"{count} of load {name!r}'s successes came after a redirect, and were not checked, so a"
            " login page would pass; `redirects: false` makes a redirect an error",
        )
    for name in recording.requests.guessed_answers:
        yield (
            "answer_path",
            f"load {name!r} has no `answer` path, so a reply is judged by its `answer` field, or else by all"
            " its text but what looks like sources; say where the answer is, as in `answer: $.answer`",
        )
    yield from (("retention", text) for text in partly_paired(recording.requests))
    yield from model_notes(recording)
    yield from speed_notes(recording)
    if recording.sites.emulated:
        yield "emulated", "services ran under qemu: timing is not the device's, and memory includes qemu's"
    yield from (("recovery", text) for text in _on_reactions(whole))


def _on_reactions(whole: Stretch) -> Iterator[str]:
    """What the times after a fault leave out, or say only roughly."""
    times = measure(whole, ("recovery_time", "time_to_fallback"))
    for metric, time in times.items():
        if time.value is not None and time.low is not None and time.value - time.low > LONGEST_GAP:
            yield f"{metric} may be as short as {format_duration(time.low)}: too few requests to say better"
    if times["recovery_time"].value is None:
        return
    condition, recovered = whole.recording.condition, recoveries(whole.recording, whole.reference)
    for fault in condition.faults:
        if (after := recovered.by_fault[fault.id]) is None:
            yield f"recovery_time leaves out {fault.name} where the run ended before faults cleared"
        elif after.value is None:
            yield f"recovery_time leaves out {fault.name} where too few requests followed it"
    if names := [
        name for sender in sorted(recovered.unconfirmed) if (name := sender_name(condition, sender))
    ]:
        yield f"too few requests followed a fault to confirm the recovery of {some_of(names)}"
