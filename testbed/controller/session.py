"""One run: prepares every condition, plays each on a rig, and saves what comes back."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, Protocol

from testbed.controller.arm_check import plan_arm_check
from testbed.controller.interrupts import on_interrupt
from testbed.controller.launcher import Rig, ask_rig
from testbed.controller.ownership import give_to_sudo_user
from testbed.controller.preparation import Preparation
from testbed.controller.provenance import host_facts, input_hashes, versions
from testbed.errors import InputError, RigError
from testbed.hiding.secrets import Secrets
from testbed.history.events import Event
from testbed.history.folder import HistoryWriter, RunFolder
from testbed.history.manifest import ARM_CHECK, Manifest
from testbed.plan import REFERENCE, STRESSED, Condition, Plan
from testbed.report.files import write_reports
from testbed.rig.engine import ENGINE_ERRORS, explain
from testbed.scoring.result import Result
from testbed.scoring.run import score_run
from testbed.wire.job import Job
from testbed.workload.prepare import input_files


class Listener(Protocol):
    def on_event(self, event: Event) -> None: ...


@dataclass(frozen=True)
class Observer:
    """Whoever wants to hear how a run is going."""

    say: Callable[[str], None] = lambda message: None
    watch: Callable[[Condition], AbstractContextManager[Listener | None]] = lambda condition: nullcontext()


def run_plan(plan: Plan, scenario: Path, out: Path | None, observer: Observer) -> tuple[RunFolder, Result]:
    if out is not None and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists, and a run is never overwritten; choose another --out")
    with Preparation(plan, observer.say) as preparation:
        try:
            manifest, jobs = _describe(preparation, scenario)
        except ENGINE_ERRORS as error:
            raise RigError(explain(error)) from error
        return _Playback(manifest, preparation.secrets, observer).run(jobs, out)


def _describe(preparation: Preparation, scenario: Path) -> tuple[Manifest, dict[str, Job]]:
    jobs, images, run_id = preparation.jobs(), preparation.images, preparation.run_id
    plan, hide = preparation.plan, preparation.secrets.hide
    arm_check, arm_job = plan_arm_check(jobs[STRESSED], images, run_id) if STRESSED in jobs else (None, None)
    engine = images.api.info() if any(job.images for job in jobs.values()) else None
    if arm_job is not None:
        jobs[ARM_CHECK] = arm_job
    files = [str(scenario.resolve())]
    files += [path for condition in plan.conditions.values() for path in input_files(condition)]
    files += [key.split(":", 2)[2] for job in jobs.values() for key in job.traces]
    manifest = Manifest(
        run_id=run_id,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        scenario=str(scenario.resolve()),
        plan=hide(plan),
        arm_check=arm_check and hide(arm_check),
        images={f"{name}/{key}": image.id for name, job in jobs.items() for key, image in job.images.items()},
        inputs=input_hashes(files),
        versions=versions(engine),
        host=host_facts(engine),
    )
    return manifest, jobs


class _Playback:
    def __init__(self, manifest: Manifest, secrets: Secrets, observer: Observer) -> None:
        self._manifest, self._secrets, self._observer = manifest, secrets, observer
        self._interrupted = False
        self._rig: Rig | None = None

    def _interrupt(self) -> None:
        self._interrupted = True
        if self._rig is not None:
            self._rig.stop()

    def run(self, jobs: dict[str, Job], out: Path | None) -> tuple[RunFolder, Result]:
        manifest = self._manifest
        with on_interrupt(self._interrupt), ExitStack() as afterwards:
            folder = _new_folder(out, manifest.plan.name)
            afterwards.callback(give_to_sudo_user, folder.path)
            folder.write("manifest.json", manifest.model_dump_json(indent=2))
            manifest.status = "complete"
            for name, job in jobs.items():
                status: Any = "interrupted" if self._interrupted else self._play(folder, job)
                if status in ("interrupted", "broken"):
                    manifest.status = status
                if manifest.status != "complete" or (status == "start_failed" and name == REFERENCE):
                    break
            folder.write("manifest.json", manifest.model_dump_json(indent=2))
            scored = score_run(folder)
            write_reports(scored)
        return folder, scored.result

    def _play(self, folder: RunFolder, job: Job) -> Any:
        """Plays one condition, and says how it ended."""
        status, t = None, 0.0
        with (
            HistoryWriter(folder, job.condition.name) as history,
            self._observer.watch(job.condition) as listener,
            Rig("play", self._manifest.run_id, job) as self._rig,
        ):
            if self._interrupted:
                self._rig.stop()
            for fields in filter(None, (workload.unplayed for workload in job.workloads)):
                history.write(self._secrets.hide_in_event({"type": "unplayed", "t": t, "fields": fields}))
            for event in self._secrets.hide_in_history(self._rig.messages(), job.condition):
                history.write(event)
                if listener is not None:
                    listener.on_event(event)
                t = event.get("t", t)
                status = event["status"] if event["type"] == "end" else status
            if status is None and self._interrupted:
                history.write({"type": "end", "t": t, "status": (status := "interrupted")})
            elif status is None:
                history.write(
                    {"type": "end", "t": t, "status": (status := "broken"), "detail": self._rig.death()}
                )
        if status == "broken":
            with suppress(RigError):  # The cause is recorded already, and the next run tries again.
                ask_rig("clean", self._manifest.run_id)
        return status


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
