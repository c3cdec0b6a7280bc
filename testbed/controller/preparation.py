"""All that comes before the first trial: reading inputs, images, calibration, the rig, and `prepare`."""

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import cached_property

from testbed.controller.images import Images
from testbed.controller.launcher import Rig
from testbed.controller.placement import Mode, choose_mode
from testbed.controller.programs import require_toxiproxy
from testbed.controller.ready_condition import ReadyCondition, make_ready
from testbed.controller.rig_forker import RigForker
from testbed.controller.rig_inputs import files_needed
from testbed.controller.scripts import read_scripts
from testbed.controller.speed import with_slowdowns
from testbed.controller.trace_files import read_traces
from testbed.errors import RigError
from testbed.hiding.secrets import Secrets
from testbed.plan import Plan
from testbed.rig.engine import engine_address
from testbed.rig.owner import new_run_id
from testbed.wire.orders import Emulate, Prepare
from testbed.wire.trials import System
from testbed.workload.input_notes import with_input_notes
from testbed.workload.prepare import prepare_workloads


class Preparation(ExitStack):
    """What it makes, such as the rig and prepared volumes, lasts until it is closed."""

    def __init__(self, plan: Plan, say: Callable[[str], None], *, wants_many_rigs: bool = False) -> None:
        super().__init__()
        self.plan, self._say, self._wants_many_rigs = plan, say, wants_many_rigs
        self.run_id = new_run_id()
        self.secrets = Secrets.of_plan(plan)
        self.images = Images(self.emulate, say)
        self._paths: list[str] = []

    @cached_property
    def mode(self) -> Mode:
        services = [s for condition in self.plan.conditions.values() for s in condition.services.values()]
        mode = choose_mode(uses_engine=any(service.is_container for service in services))
        if mode is Mode.PROCESS and not any(service.is_container for service in services):
            with suppress(RigError):
                if not (address := engine_address()).url.startswith("unix://"):
                    self._say(f"Note: no service is a container, so this is played here, not at {address}.")
        return mode

    @cached_property
    def rig(self) -> Rig:
        """Started when it is first needed, since its start would disturb a calibration."""
        return self.enter_context(self.another_rig())

    def emulate(self, arches: list[str]) -> None:
        self.rig.ask(Emulate(arches=arches))

    def conditions(self, *, with_load: bool = True) -> dict[str, ReadyCondition]:
        plan = self.plan
        # Every file is read before anything is built or started.
        workloads = {
            n: prepare_workloads(c, plan.seed) if with_load else [] for n, c in plan.conditions.items()
        }
        traces = {name: read_traces(condition) for name, condition in plan.conditions.items()}
        scripts = read_scripts(plan, workloads)
        plan = with_input_notes(plan, workloads)
        is_remote = self.mode is Mode.IMAGE
        require_toxiproxy(plan, is_remote)
        self._paths = files_needed(plan, workloads, self.mode)
        images = {name: self.images.for_condition(condition) for name, condition in plan.conditions.items()}
        plan = self.plan = with_slowdowns(plan, self._say, is_remote)
        ready = {
            name: make_ready(
                plan,
                condition,
                images[name],
                workloads[name],
                traces[name],
                scripts[name],
                is_remote=is_remote,
            )
            for name, condition in plan.conditions.items()
        }
        if plan.prepare:
            self._say("Preparing volumes")
            self.fill_volumes(self.rig, next(iter(ready.values())).system, self._say)
        return ready

    def another_rig(self) -> Rig:
        """For the same conditions, side by side. The caller enters it, and fills its volumes."""
        return Rig(self.run_id, self.mode, self._paths, self.plan.folder, self._forker)

    @cached_property
    def _forker(self) -> RigForker | None:
        is_worth_it = self._wants_many_rigs and self.mode is Mode.PROCESS
        return self.enter_context(closing(RigForker(self.run_id))) if is_worth_it else None

    def fill_volumes(self, rig: Rig, system: System, say: Callable[[str], None]) -> None:
        filled = rig.send(Prepare(system=system, steps=self.plan.prepare))
        for event in map(self.secrets.hide_in_event, rig.events(until=filled)):
            if event["type"] == "log":
                say(f"  {event['service']}: {event['line'].rpartition(chr(13))[2]}")
        try:
            rig.result(filled)
        except Exception as error:
            raise type(error)(self.secrets.hide_in_text(str(error))) from None
