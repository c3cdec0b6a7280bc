"""Scores a run folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from testbed.history.files_left import describe_files_left
from testbed.history.folder import RunFolder
from testbed.history.manifest import ARM_CHECK, Manifest
from testbed.plan import REFERENCE, STRESSED
from testbed.scoring import trust
from testbed.scoring.arm import score_arm_check
from testbed.scoring.condition import score_condition
from testbed.scoring.failures import failure_findings, infer_fallbacks
from testbed.scoring.findings import findings
from testbed.scoring.gates import judge_gate
from testbed.scoring.pairing import pair_with_reference, partly_paired, reference_answers, uncompared
from testbed.scoring.reactions import Reactions
from testbed.scoring.recording import Recording
from testbed.scoring.remark import Remark
from testbed.scoring.result import ConditionResult, Result
from testbed.scoring.sample_size import sample_warnings
from testbed.scoring.suitability import suitability
from testbed.scoring.verdict import verdict, void_gates


@dataclass(frozen=True)
class ScoredRun:
    """A result holds only totals. The graded requests go with it, so that no report grades a reply again."""

    folder: RunFolder
    manifest: Manifest
    result: Result
    recordings: dict[str, Recording]


def score_run(folder: RunFolder) -> ScoredRun:
    manifest = folder.read_manifest()
    plan, check = manifest.plan, manifest.arm_check
    replay = None
    if check is not None and check.condition is not None:
        replay = Recording(check.condition, folder.read_history(ARM_CHECK), answers_of=None)
    answers = reference_answers(folder, plan)
    recordings = {
        name: Recording(condition, folder.read_history(name), replay.answers if replay else (), answers[name])
        for name, condition in plan.conditions.items()
    }
    result = Result(
        verdict="inconclusive",
        status=_status(manifest, recordings),
        name=plan.name,
        run_id=manifest.run_id,
        seed=plan.seed,
        profile=plan.profile,
        conditions={},
        gates=[],
        arm_check=None,
        findings=[],
        doubts=[],
        notes=[],
        files_left=manifest.files_left,
    )
    for name, recording in recordings.items():
        _add_condition(result, name, recording, recordings.get(REFERENCE))
    if check is not None:
        # The ARM build replays the stressed rows, so once those are perturbed the reference's are other ones.
        is_perturbed = replay is not None and any(load.perturb for load in replay.condition.loads)
        comparable = (STRESSED,) if is_perturbed else (REFERENCE, STRESSED)
        natives = [recordings[name] for name in comparable if name in recordings]
        result.arm_check, found = score_arm_check(check, replay, natives)
        result.findings += found

    if any(recording.status == "start_failed" for recording in recordings.values()):
        # A run stops there, and the conditions that it then leaves out cast no doubt on that failure.
        result.doubts = [doubt for doubt in result.doubts if doubt.kind != "not_run"]
    if result.status != "complete" and all(doubt.kind != result.status for doubt in result.doubts):
        result.doubts.append(Remark(kind=result.status, text=trust.UNFINISHED[result.status]))
    void_gates(result, recordings)
    result.notes += sample_warnings(result, plan)
    if manifest.files_left:
        result.notes.append(
            Remark(kind="files_left", text=describe_files_left(manifest.files_left, plan.folder))
        )
    result.verdict = verdict(result)
    result.suitability = suitability(result, plan)
    return ScoredRun(folder, manifest, result, recordings)


def _add_condition(result: Result, name: str, recording: Recording, reference: Recording | None) -> None:
    infer_fallbacks(recording)
    if reference is not None:
        pair_with_reference(recording, reference)
    reactions = Reactions(recording)
    scored = result.conditions[name] = score_condition(recording, reactions, reference is not None)
    gates = [judge_gate(gate, name, scored) for gate in recording.condition.gates]
    result.gates += gates
    result.findings += findings(recording, scored)
    result.findings += failure_findings(recording, scored)
    result.doubts += trust.doubts(recording, gates)
    for failure in dict.fromkeys(filter(None, (judge.scorer_failure for judge in recording.judges.values()))):
        text = f"{failure}; the answers that it could not score are counted as wrong"
        result.doubts.append(Remark(kind="scorer_failed", text=text, condition=name))
    for are_many, remark in uncompared(recording):
        (result.doubts if are_many else result.notes).append(remark)
    notes = dict.fromkeys(_notes(recording, reactions, scored))
    result.notes += [Remark(kind=kind, text=text, condition=name) for kind, text in notes]


def _notes(recording: Recording, reactions: Reactions, scored: ConditionResult) -> Iterator[tuple[str, str]]:
    yield from (("plan", text) for text in recording.condition.notes)
    yield from ((r["kind"], r["detail"]) for r in recording.remarks if r["type"] == "note")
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
    yield from (("retention", text) for text in partly_paired(recording))
    if recording.emulated:
        yield "emulated", "services ran under qemu: timing is not the device's, and memory includes qemu's"
    yield from (("recovery", text) for text in reactions.notes())


def _status(manifest: Manifest, played: dict[str, Recording]) -> Literal["complete", "interrupted", "broken"]:
    statuses = {manifest.status, *(recording.status for recording in played.values())}
    if "interrupted" in statuses:
        return "interrupted"
    return "broken" if "broken" in statuses else "complete"
