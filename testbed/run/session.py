"""One run: prepares every condition, plays each on a rig, and saves what comes back."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, Protocol

from testbed.errors import InputError, RigError
from testbed.history.events import Event
from testbed.history.folder import HistoryWriter, RunFolder
from testbed.history.manifest import ARM_CHECK, Manifest
from testbed.load.prepare import input_files, prepare_workloads
from testbed.report.files import write_reports
from testbed.rig.engine import ENGINE_ERRORS, explain
from testbed.rig.job import Job
from testbed.rig.owner import new_run_id
from testbed.run.arm_check import plan_arm_check
from testbed.run.images import Images
from testbed.run.interrupts import on_interrupt
from testbed.run.launcher import Rig, ask_rig
from testbed.run.provenance import host_facts, input_hashes, versions
from testbed.run.speed import with_slowdowns
from testbed.run.trace_files import read_traces
from testbed.scenario.plan import REFERENCE, STRESSED, Condition, Plan
from testbed.scoring.result import Result
from testbed.scoring.run import score_run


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
    try:
        manifest, jobs = _prepare(plan, scenario, observer)
    except ENGINE_ERRORS as error:
        raise RigError(explain(error)) from error
    return _Playback(manifest, observer).run(jobs, out)


def _prepare(plan: Plan, scenario: Path, observer: Observer) -> tuple[Manifest, dict[str, Job]]:
    run_id = new_run_id()
    # Every file is read before anything is built or started.
    inputs = {name: (prepare_workloads(c, plan.seed), read_traces(c)) for name, c in plan.conditions.items()}
    plan = with_slowdowns(plan, observer.say)
    with Images(run_id, observer.say) as images:
        jobs = {
            name: Job(
                seed=plan.seed,
                folder=plan.folder,
                condition=condition,
                workloads=inputs[name][0],
                traces=inputs[name][1],
                images=images.for_condition(condition),
            )
            for name, condition in plan.conditions.items()
        }
        arm_check, arm_job = (
            plan_arm_check(jobs[STRESSED], images, run_id) if STRESSED in jobs else (None, None)
        )
        engine = images.api.info() if any(job.images for job in jobs.values()) else None
    if arm_job is not None:
        jobs[ARM_CHECK] = arm_job
    files = [path for condition in plan.conditions.values() for path in input_files(condition)]
    files += [key.split(":", 2)[2] for job in jobs.values() for key in job.traces]
    manifest = Manifest(
        run_id=run_id,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        scenario=str(scenario.resolve()),
        plan=plan,
        arm_check=arm_check,
        images={f"{name}/{key}": image.id for name, job in jobs.items() for key, image in job.images.items()},
        inputs=input_hashes(files),
        versions=versions(engine),
        host=host_facts(engine),
    )
    return manifest, jobs


class _Playback:
    def __init__(self, manifest: Manifest, observer: Observer) -> None:
        self._manifest, self._observer = manifest, observer
        self._interrupted = False
        self._rig: Rig | None = None

    def _interrupt(self) -> None:
        self._interrupted = True
        if self._rig is not None:
            self._rig.stop()

    def run(self, jobs: dict[str, Job], out: Path | None) -> tuple[RunFolder, Result]:
        manifest = self._manifest
        ask_rig("clean", manifest.run_id)  # What a crashed run left would disturb this one.
        with on_interrupt(self._interrupt):
            folder = _new_folder(out, manifest.plan.name)
            folder.write("manifest.json", manifest.model_dump_json(indent=2))
            manifest.status = "complete"
            for name, job in jobs.items():
                status: Any = "interrupted" if self._interrupted else self._play(folder, job)
                if status in ("interrupted", "broken"):
                    manifest.status = status
                if manifest.status != "complete" or (status == "start_failed" and name == REFERENCE):
                    break
            folder.write("manifest.json", manifest.model_dump_json(indent=2))
            result = score_run(folder)
            write_reports(folder, result)
        return folder, result

    def _play(self, folder: RunFolder, job: Job) -> Any:
        """Plays one condition, and says how it ended."""
        status, t = None, 0.0
        with (
            HistoryWriter(folder, job.condition.name) as history,
            self._observer.watch(job.condition) as listener,
            Rig("play", self._manifest.run_id) as self._rig,
        ):
            if self._interrupted:
                self._rig.stop()
            self._rig.send(job.model_dump_json())
            for event in self._rig.messages():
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
