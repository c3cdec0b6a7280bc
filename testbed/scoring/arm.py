"""Judges the replay on the ARM build."""

from collections.abc import Sequence

from testbed.grading.tasks.words import words
from testbed.history.manifest import ARM_CHECK, ArmCheck
from testbed.scoring.device_result import ArmCheckResult
from testbed.scoring.findings.services import service_findings
from testbed.scoring.recording import Recording
from testbed.scoring.remark import Remark


def score_arm_check(
    check: ArmCheck, replay: Recording | None, natives: Sequence[Recording]
) -> tuple[ArmCheckResult, list[Remark]]:
    """`natives` are the conditions whose answers may be compared, the preferred one first."""
    found = [
        Remark(kind="arm_missing", text=f"{service} has no {check.arch} build: {why}", service=service)
        for service, why in check.missing.items()
    ]
    if check.skipped is not None:
        found.append(Remark(kind="arm_skipped", text=f"the ARM check was skipped: {check.skipped}"))
    if replay is not None and replay.timeline.status != "not_run":
        result = _replayed(check, replay, natives, found)
    elif check.missing:
        summary = f"no {check.arch} build of {', '.join(check.missing)}"
        result = ArmCheckResult(status="missing", arch=check.arch, summary=summary)
    else:
        result = ArmCheckResult(status="skipped", arch=check.arch, summary=check.skipped or "it never ran")
    return result, [remark.model_copy(update={"condition": ARM_CHECK}) for remark in found]


def _replayed(
    check: ArmCheck, replay: Recording, natives: Sequence[Recording], found: list[Remark]
) -> ArmCheckResult:
    mishaps = list(service_findings(replay))
    crashed = sorted({e["service"] for e in replay.sites.services if e.get("cause") == "emulator_crash"})
    found += mishaps
    for service in crashed:
        text = f"qemu crashed while running {service}; that is the emulator's fault, not the build's"
        found.append(Remark(kind="emulator_crash", text=text, service=service))

    native = {
        key: answer for recording in reversed(natives) for key, answer in recording.requests.answers.items()
    }
    pairs = [(answer, native[key]) for key, answer in replay.requests.answers.items() if key in native]
    matching = sum(words(ours) == words(theirs) for ours, theirs in pairs)
    requests, build = len(replay.requests), f"the {check.arch} build"
    result = ArmCheckResult(
        status="unproven",
        arch=check.arch,
        summary="",
        requests=requests,
        compared=len(pairs),
        matching=matching,
        methods=next(
            (limits["methods"] for limits in replay.sites.limits.values() if limits["emulated"]), {}
        ),
    )
    detail = f": {replay.timeline.detail}" if replay.timeline.detail else ""
    not_arm, not_emulated = _caught(replay, "not_arm"), _caught(replay, "not_emulated")
    for service, why in not_arm.items():
        text = f"{service} has no {check.arch} build: {why}"
        found.append(Remark(kind="arm_missing", text=text, service=service))
    culprits = [
        name for name in _proved_broken(replay, mishaps, excused=bool(crashed)) if name not in not_arm
    ]
    if culprits:
        result.status = "failed"
        summary = f"{build} of {', '.join(culprits)} does not run on the device"
        found.append(Remark(kind="arm_failed", text=summary + detail))
    elif not_arm:
        result.status, summary = "missing", f"no {check.arch} build of {', '.join(check.missing | not_arm)}"
    elif not_emulated:
        summary = f"{build} was not kept to the device's instructions"
        found.append(Remark(kind="arm_unproven", text=f"{summary}: {'; '.join(not_emulated.values())}"))
    elif crashed:
        summary = f"qemu crashed, which says nothing of {build}"
    elif replay.timeline.status != "complete" or not replay.requests.answers:
        stage = {"start_failed": "did not start", "complete": "gave no normal answer"}
        summary = f"{build} {stage.get(replay.timeline.status, 'was not played to the end')} under qemu"
        caveat = "; qemu is slower than the device and uses memory of its own, so this proves nothing"
        found.append(Remark(kind="arm_unproven", text=summary + caveat + detail))
    else:
        result.status = "ran"
        agreed = f"{matching} of {len(pairs)} match the native build's" if pairs else "none could be compared"
        summary = (
            f"{build} gave {len(replay.requests.answers)} normal answers to {requests} requests; {agreed}"
        )
        if matching < len(pairs):
            text = (
                f"{len(pairs) - matching} of {len(pairs)} answers differ between {build} and the native one"
            )
            found.append(Remark(kind="arm_differs", text=text))
    result.summary = summary
    return result


def _caught(replay: Recording, kind: str) -> dict[str, str]:
    """By service, the last program that it ran on the host's processor."""
    return {
        r["service"]: r["detail"] for r in replay.timeline.remarks if r["kind"] == kind and "service" in r
    }


def _proved_broken(replay: Recording, mishaps: list[Remark], excused: bool) -> list[str]:
    """Services whose ARM build died, where neither qemu nor its memory can be the cause."""
    emulated = {site for site, limits in replay.sites.limits.items() if limits["emulated"]}
    on_arm = {
        event["service"] for event in replay.sites.services if not emulated or event["site"] in emulated
    }
    excused = excused or any(mishap.kind == "oom_kill" for mishap in mishaps)
    proofs = ("illegal_instruction",) if excused else ("illegal_instruction", "exited")
    return sorted({m.service for m in mishaps if m.kind in proofs and m.service and m.service in on_arm})
