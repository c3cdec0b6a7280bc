"""One run: prepares every condition, plays each as a trial on one rig, and scores what was saved."""

import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Protocol

from testbed.controller.arm_check import plan_arm_check
from testbed.controller.interrupts import on_interrupt
from testbed.controller.judging import check_judges, save_verdicts
from testbed.controller.launcher import ask_rig
from testbed.controller.ownership import give_to_sudo_user
from testbed.controller.preparation import Preparation
from testbed.controller.provenance import host_facts, input_hashes, versions
from testbed.controller.ready_condition import ReadyCondition
from testbed.controller.recorder import Recorder
from testbed.controller.written_files import own_output
from testbed.errors import InputError, RigError, require_unused
from testbed.history.events import Event
from testbed.history.folder import RunFolder
from testbed.history.manifest import Manifest
from testbed.plan import REFERENCE, STRESSED, Condition, Plan
from testbed.report.files import write_reports
from testbed.rig.engine import ENGINE_ERRORS, explain
from testbed.scoring.result import Result
from testbed.scoring.run import score_run
from testbed.wire.orders import Clean
from testbed.workload.prepare import input_files


class Listener(Protocol):
    def on_event(self, event: Event) -> None: ...


@dataclass(frozen=True)
class Observer:
    """Whoever wants to hear how a run is going."""

    say: Callable[[str], None] = lambda message: None
    watch: Callable[[Condition], AbstractContextManager[Listener | None]] = lambda condition: nullcontext()
    interrupted: Callable[[], None] = lambda: None  # Also when it came too late to cut the run short.


def run_plan(
    plan: Plan,
    scenario: Path,
    out: Path | None,
    observer: Observer,
    *,
    discard_writes: bool = False,
    lane: int = 0,
) -> tuple[RunFolder, Result]:
    require_unused(out, "a run")
    check_judges(plan.conditions.values())
    with Preparation(plan, observer.say) as preparation, ExitStack() as afterwards:
        try:
            manifest, conditions = _describe(preparation, scenario)
        except ENGINE_ERRORS as error:
            raise RigError(explain(error)) from error
        rig, folder = preparation.rig, _new_folder(out, manifest.plan.name)
        recorder = Recorder(rig, folder, preparation.secrets)
        afterwards.enter_context(on_interrupt(recorder.interrupt))
        afterwards.callback(give_to_sudo_user, folder.path)
        folder.write("manifest.json", manifest.model_dump_json(indent=2))
        own_files = [os.path.realpath(folder.path), *own_output()]
        for ready in conditions:
            writes_through = ready is conditions[-1] and not discard_writes
            ready.trial.writes_through, ready.trial.own_files = writes_through, own_files
        _play_all([ready.in_lane(lane) for ready in conditions], recorder, manifest, observer)
        preparation.close()
        if manifest.status == "broken":
            with suppress(RigError):  # The cause is recorded already, and the next run tries again.
                ask_rig(Clean(), manifest.run_id)
        folder.write("manifest.json", manifest.model_dump_json(indent=2))
        save_verdicts(
            folder, [ready.condition for ready in conditions], observer.say, lambda: recorder.is_interrupted
        )
        scored = score_run(folder)
        write_reports(scored)
    if recorder.is_interrupted:
        observer.interrupted()
    if recorder.mistake is not None:
        raise recorder.mistake
    return folder, scored.result


def _describe(preparation: Preparation, scenario: Path) -> tuple[Manifest, list[ReadyCondition]]:
    """The conditions are in the order of play."""
    ready = preparation.conditions()
    plan, hide = preparation.plan, preparation.secrets.hide
    arm_check, replay = plan_arm_check(ready[STRESSED], preparation) if STRESSED in ready else (None, None)
    conditions = list(ready.values())
    if replay is not None:  # Not last, since the last is the one whose files the user is to find.
        conditions.insert(-1, replay)
    uses_engine = any(each.system.images or each.system.is_remote for each in conditions)
    engine = preparation.images.api.info() if uses_engine else None
    files = [str(scenario.resolve())]
    files += [path for condition in plan.conditions.values() for path in input_files(condition)]
    files += [key.split(":", 2)[2] for each in conditions for key in each.trial.traces]
    manifest = Manifest(
        run_id=preparation.run_id,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        scenario=str(scenario.resolve()),
        plan=hide(plan),
        arm_check=arm_check and hide(arm_check),
        images={
            f"{each.trial.name}/{service}": image.content
            for each in conditions
            for service, image in each.system.images.items()
        },
        inputs=input_hashes(files),
        versions=versions(engine),
        host=host_facts(engine),
    )
    return manifest, conditions


def _play_all(
    conditions: list[ReadyCondition], recorder: Recorder, manifest: Manifest, observer: Observer
) -> None:
    """Notes in the manifest how the run ended, and what it left."""
    manifest.status = "complete"
    for ready in conditions:
        if recorder.is_interrupted:
            manifest.status = "interrupted"
            return
        with observer.watch(ready.condition) as listener:
            played = recorder.play(ready, listener.on_event if listener else lambda event: None)
        manifest.files_left = sorted({*manifest.files_left, *played.files_left})
        if played.status == "interrupted" or played.status == "broken":
            manifest.status = played.status
            return
        if played.status == "start_failed" and ready.trial.name == REFERENCE:
            return


def _new_folder(out: Path | None, name: str) -> RunFolder:
    stem = f"{re.sub(r'[^A-Za-z0-9]+', '-', name).strip('-')[:60] or 'run'}-{datetime.now():%Y%m%d-%H%M%S}"
    for number in count(1):
        path = out or Path("runs", stem if number == 1 else f"{stem}-{number}")
        try:
            path.mkdir(parents=True, exist_ok=True)
            (path / "manifest.json").touch(
                exist_ok=False
            )  # Claims it against a run begun at the same moment.
            break
        except OSError as error:
            if out is not None or not (path / "manifest.json").exists():
                raise InputError(f"cannot make the run folder {path}: {error.strerror}") from error
    return RunFolder(path)
