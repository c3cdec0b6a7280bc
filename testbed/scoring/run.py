"""Scores a run folder."""

from dataclasses import dataclass
from typing import Literal

from testbed.history.files_left import describe_files_left
from testbed.history.folder import RunFolder
from testbed.history.manifest import ARM_CHECK, Manifest
from testbed.history.verdicts import read_verdicts
from testbed.plan import REFERENCE, STRESSED
from testbed.scoring.arm import score_arm_check
from testbed.scoring.board_times import open_gate_notes, slow_host_remarks
from testbed.scoring.condition import score_condition
from testbed.scoring.doubts import UNFINISHED, doubts
from testbed.scoring.findings import findings
from testbed.scoring.findings.streams import unread_streams
from testbed.scoring.gates import judge_gate
from testbed.scoring.idle_rules import idle_rules
from testbed.scoring.metrics.stretch import Stretch
from testbed.scoring.notes import notes
from testbed.scoring.reasons import explain
from testbed.scoring.recording import Recording, read_recording
from testbed.scoring.recovery.bursts import without_harmless_bursts
from testbed.scoring.reference import pair_with_reference, reference_answers, uncompared
from testbed.scoring.remark import Remark
from testbed.scoring.result import RULES_VERSION, Result
from testbed.scoring.sample_size import gate_scores, planned_gate, sample_warnings
from testbed.scoring.suitability import lack_of_evidence, suitability
from testbed.scoring.verdict import verdict, void_gates


@dataclass(frozen=True)
class ScoredRun:
    """A result holds only totals. The graded requests go with it, so that no report grades a reply again."""

    folder: RunFolder
    manifest: Manifest
    result: Result
    recordings: dict[str, Recording]


def score_run(folder: RunFolder, manifest: Manifest | None = None) -> ScoredRun:
    manifest = manifest or folder.read_manifest()
    plan, check = manifest.plan, manifest.arm_check
    replay, verdicts = None, read_verdicts(folder)
    if check is not None and check.condition is not None:
        replay = read_recording(
            check.condition, folder.read_history(ARM_CHECK), answers_of=None, verdicts=verdicts
        )
    answers = reference_answers(folder, plan)
    recordings = {
        name: read_recording(
            condition,
            folder.read_history(name),
            replay.requests.answers if replay else (),
            answers[name],
            verdicts,
        )
        for name, condition in plan.conditions.items()
    }
    result = Result(
        rules_version=RULES_VERSION,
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
    for is_doubt, remark in idle_rules(list(recordings.values())):
        if remark not in (remarks := result.doubts if is_doubt else result.notes):
            remarks.append(remark)
    if check is not None:
        # The ARM build replays the stressed rows, so once those are perturbed the reference's are other ones.
        is_perturbed = replay is not None and any(load.perturb for load in replay.condition.loads)
        comparable = (STRESSED,) if is_perturbed else (REFERENCE, STRESSED)
        natives = [recordings[name] for name in comparable if name in recordings]
        result.arm_check, found = score_arm_check(check, replay, natives)
        result.findings += found

    if any(recording.timeline.status == "start_failed" for recording in recordings.values()):
        # A run stops there, and the conditions that it then leaves out cast no doubt on that failure.
        result.doubts = [doubt for doubt in result.doubts if doubt.kind != "not_run"]
    if result.status != "complete" and all(doubt.kind != result.status for doubt in result.doubts):
        result.doubts.append(Remark(kind=result.status, text=UNFINISHED[result.status]))
    void_gates(result, recordings)
    for gate in result.gates:
        if gate.verdict == "fail":
            gate.why = explain(gate, planned_gate(gate, plan), recordings, folder)
    result.notes += sample_warnings(result, plan)
    if manifest.files_left:
        result.notes.append(
            Remark(kind="files_left", text=describe_files_left(manifest.files_left, plan.folder))
        )
    if rescored := manifest.rescored:
        changed = f"{', '.join(f'`{key}`' for key in rescored.keys)} changed after the run was played"
        result.notes[:0] = [Remark(kind="rescored", text=text) for text in (changed, *rescored.notes)]
    result.verdict = verdict(result)
    if lack := lack_of_evidence(recordings.values()):
        result.notes.append(lack)
    else:
        result.suitability = suitability(result, plan)
    return ScoredRun(folder, manifest, result, recordings)


def _add_condition(result: Result, name: str, recording: Recording, reference: Recording | None) -> None:
    if reference is not None:
        pair_with_reference(recording, reference)
    whole = Stretch.whole(without_harmless_bursts(recording), reference)
    scored = result.conditions[name] = score_condition(whole, recording)
    gates = [judge_gate(gate, name, scored) for gate in recording.condition.gates]
    result.gates += gates
    result.findings += findings(whole.recording, scored)
    result.doubts += doubts(recording, gates)
    judged = [(gate, gate_scores(gate, result)) for gate in gates]
    result.notes += open_gate_notes(recording, judged)
    slow_host = slow_host_remarks(recording, judged)
    for is_doubt, remark in (*uncompared(recording), *unread_streams(recording), *slow_host):
        (result.doubts if is_doubt else result.notes).append(remark)
    result.notes += notes(whole, scored)


def _status(manifest: Manifest, played: dict[str, Recording]) -> Literal["complete", "interrupted", "broken"]:
    statuses = {manifest.status, *(recording.timeline.status for recording in played.values())}
    if "interrupted" in statuses:
        return "interrupted"
    return "broken" if "broken" in statuses else "complete"
