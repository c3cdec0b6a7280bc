"""All that comes before the first condition: reading inputs, images, calibration and `prepare`."""

from collections.abc import Callable
from contextlib import ExitStack

from testbed.controller.images import Images
from testbed.controller.launcher import Rig
from testbed.controller.placement import Mode, engine_is_elsewhere
from testbed.controller.programs import require_toxiproxy
from testbed.controller.rig_inputs import files_needed
from testbed.controller.speed import with_slowdowns
from testbed.controller.trace_files import read_traces
from testbed.errors import RigError, StartError
from testbed.hiding.secrets import Secrets
from testbed.plan import Plan
from testbed.rig.owner import new_run_id
from testbed.wire.job import Job
from testbed.workload.prepare import prepare_workloads
from testbed.workload.unscored import with_unscored_notes


class Preparation(ExitStack):
    """What it makes, such as prepared volumes, lasts until it is closed."""

    def __init__(self, plan: Plan, say: Callable[[str], None]) -> None:
        super().__init__()
        self.plan, self._say = plan, say
        self.run_id = new_run_id()
        self.secrets = Secrets.of_plan(plan)
        self.images = self.enter_context(Images(self.run_id, say))

    def jobs(self, *, with_load: bool = True) -> dict[str, Job]:
        plan = self.plan
        # Every file is read before anything is built or started.
        inputs = {
            name: (prepare_workloads(condition, plan.seed) if with_load else [], read_traces(condition))
            for name, condition in plan.conditions.items()
        }
        plan = with_unscored_notes(plan, {name: workloads for name, (workloads, _) in inputs.items()})
        conditions = plan.conditions.values()
        uses_engine = any(s.is_container for condition in conditions for s in condition.services.values())
        elsewhere = uses_engine and engine_is_elsewhere()
        require_toxiproxy(plan, elsewhere)
        images = {name: self.images.for_condition(condition) for name, condition in plan.conditions.items()}
        plan = self.plan = with_slowdowns(plan, self._say, elsewhere)
        jobs = {
            name: Job(
                seed=plan.seed,
                folder=plan.folder,
                condition=condition,
                workloads=inputs[name][0],
                traces=inputs[name][1],
                images=images[name],
            )
            for name, condition in plan.conditions.items()
        }
        for job in jobs.values() if elsewhere else ():
            files_needed(job, Mode.IMAGE)  # It refuses what cannot go there.
        prepared = self._fill_volumes(next(iter(jobs.values()))) if plan.prepare else {}
        return {name: job.model_copy(update={"prepared": prepared}) for name, job in jobs.items()}

    def _fill_volumes(self, job: Job) -> dict[str, str]:
        self._say("Preparing volumes")
        job = job.model_copy(update={"prepare": self.plan.prepare, "workloads": []})
        rig = self.enter_context(Rig("prepare", self.run_id, job))
        for event in map(self.secrets.hide_in_event, rig.messages()):
            if event["type"] == "answer":
                return dict(event["volumes"])
            if event["type"] == "log":
                self._say(f"  {event['service']}: {event['line'].rpartition(chr(13))[2]}")
            elif event["type"] == "end":
                blamed = StartError if event["status"] == "start_failed" else RigError
                raise blamed(event.get("detail", "`prepare` was interrupted"))
        raise RigError(rig.death())
