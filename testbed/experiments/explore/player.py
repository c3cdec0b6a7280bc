"""Plays one trial on a rig that is up, and judges it."""

import os
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from testbed.controller.judging import check_judges, save_verdicts
from testbed.controller.launcher import Rig
from testbed.controller.preparation import Preparation
from testbed.controller.provenance import host_facts, versions
from testbed.controller.ready_condition import ReadyCondition, make_ready
from testbed.controller.recorder import Recorder
from testbed.controller.scripts import read_scripts
from testbed.controller.trace_files import read_traces
from testbed.errors import InputError
from testbed.experiments.explore.criteria import Criteria
from testbed.experiments.explore.fairness import judge
from testbed.experiments.explore.subject import Subject, trial_keys
from testbed.experiments.explore.trials import Ruling, Trial
from testbed.experiments.explore.watching import Watcher
from testbed.history.events import Event
from testbed.history.folder import RunFolder
from testbed.history.manifest import Manifest
from testbed.plan import STRESSED, Plan
from testbed.scoring.run import score_run
from testbed.wire.orders import Emulate, EndEarly
from testbed.workload.prepare import prepare_workloads
from testbed.workload.workload import Workload

_SCOUTING = 1.5  # Seconds of load, which show what is called.
_LONGEST_TRIAL = 3  # Times the scenario's duration.


class Player:
    """What all trials share. Any thread may play, each on a rig of its own."""

    def __init__(self, subject: Subject, plan: Plan, say: Callable[[str], None]) -> None:
        self._subject, self._plan = subject, plan
        condition = plan.conditions[STRESSED]
        check_judges([condition])
        # A rig in a container is given only the files of the rows that are played.
        keys = trial_keys(plan, [], _LONGEST_TRIAL * condition.duration, Criteria(condition).gates)
        self.preparation = Preparation(subject.plan_of_trial(plan, keys), say, wants_many_rigs=True)
        self._prepared: dict[str, ReadyCondition] = {}
        self._workloads: dict[object, list[Workload]] = {}

    def prepare(self) -> Rig:
        """Gives the first rig, which ends with the preparation."""
        self._prepared = self.preparation.conditions()
        return self.preparation.rig

    def equip(self, rig: Rig) -> None:
        """Gives another rig what the first got as it was prepared."""
        system = self._prepared[STRESSED].system
        if self._plan.prepare:
            rig.ask(Emulate(arches=[image.arch for image in system.images.values() if image.emulated]))
            self.preparation.fill_volumes(rig, system, lambda line: None)

    def play(self, trial: Trial, rig: Rig, lane: int, out: Path, on_load: Callable[[], None]) -> Ruling:
        """Leaves a run in `out`, which lacks only its reports. `on_load` is called once the system is up."""
        began, folder, secrets = time.monotonic(), RunFolder(out), self.preparation.secrets
        plan, conditions = self._ready(trial, lane, out)
        out.mkdir(parents=True)
        recorder, watcher = Recorder(rig, folder, secrets, keep_bytes=0), Watcher(plan.conditions[STRESSED])
        is_cut = False

        def hear(event: Event) -> None:
            nonlocal is_cut
            watcher.hear(event)
            if event["type"] == "timeline":
                on_load()
            is_settled = bool(watcher.settled) or (trial.purpose == "scout" and watcher.now > _SCOUTING)
            if is_settled and trial.may_end_early and not is_cut:
                is_cut = True
                rig.send(EndEarly())

        for ready in conditions:
            played = recorder.play(ready, hear if ready.trial.name == STRESSED else lambda event: None)
            if played.status != "complete":
                break
        if recorder.mistake is not None:
            raise recorder.mistake
        if is_cut and played.status == "interrupted":
            ruling = Ruling(broken=watcher.settled, ended_early=True)
        else:
            manifest = self._manifest.model_copy(update={"plan": secrets.hide(plan)})
            folder.write("manifest.json", manifest.model_dump_json())
            save_verdicts(folder, list(plan.conditions.values()), lambda line: None, lambda: False)
            ruling = judge(score_run(folder))
        ruling.behaviour = watcher.behaviour()
        ruling.played = round(min(max(0, watcher.now), trial.schedule.duration), 2)
        ruling.took = round(time.monotonic() - began, 2)
        return ruling

    def _ready(self, trial: Trial, lane: int, out: Path) -> tuple[Plan, list[ReadyCondition]]:
        keys = trial_keys(self._plan, trial.timeline, trial.schedule.duration, trial.gates)
        plan = self._subject.plan_of_trial(self._plan, keys)
        workloads = {}
        for name, condition in plan.conditions.items():
            if name not in self._prepared or condition.services != self._plan.conditions[STRESSED].services:
                raise InputError(f"{self._subject.scenario} has changed since the exploration began")
            bursts = tuple(
                (f.start, f.end, f.spec.request_rate) for f in condition.faults if f.spec.request_rate
            )
            if (key := (name, condition.duration, bursts)) not in self._workloads:
                self._workloads[key] = prepare_workloads(condition, plan.seed)
            workloads[name] = self._workloads[key]
            calibrated = self._prepared[name].condition.sites
            plan.conditions[name] = condition.model_copy(update={"sites": calibrated})
        scripts, conditions = read_scripts(plan, workloads), []
        for name, condition in plan.conditions.items():
            system, traces = self._prepared[name].system, read_traces(condition)
            ready = make_ready(
                plan,
                condition,
                system.images,
                workloads[name],
                traces,
                scripts[name],
                is_remote=system.is_remote,
            )
            ready.trial.own_files = [os.path.realpath(out.parents[1])]
            conditions.append(ready.in_lane(lane))
        return plan, conditions

    @cached_property
    def _manifest(self) -> Manifest:
        images = self._prepared[STRESSED].system.images
        engine = self.preparation.images.api.info() if images else None
        return Manifest(
            run_id=self.preparation.run_id,
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            status="complete",
            scenario=self._subject.scenario,
            plan=self._plan,
            images={f"{STRESSED}/{service}": image.id for service, image in images.items()},
            versions=versions(engine),
            host=host_facts(engine),
        )
