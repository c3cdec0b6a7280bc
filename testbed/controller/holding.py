"""Starts a scenario's system with no load."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from testbed.controller.held import Held
from testbed.controller.preparation import Preparation
from testbed.controller.trace_files import read_traces
from testbed.errors import InputError, RigError
from testbed.faults.occurrence import Fault
from testbed.plan import STRESSED, Plan
from testbed.rig.engine import ENGINE_ERRORS, explain


def hold(stack: ExitStack, load: Callable[[tuple[str, ...]], Plan], say: Callable[[str], None]) -> Held:
    """`load` reads the scenario, with some more `--set`s."""
    preparation = stack.enter_context(Preparation(load(()).only(STRESSED), say))
    try:
        job = preparation.jobs(with_load=False)[STRESSED]
    except ENGINE_ERRORS as error:
        raise RigError(explain(error)) from error

    def resolve(keys: dict[str, Any]) -> Fault:
        """As the scenario's only fault, so that it is checked just as one of its timeline would be."""
        timeline = json.dumps([keys | {"at": "0s"}], default=str)
        condition = load((f"timeline={timeline}", "expect=[]", "severe=null")).conditions[STRESSED]
        if not read_traces(condition).keys() <= job.traces.keys():
            raise InputError(
                "a trace must also be named in the scenario, to be read before the system starts"
            )
        return next(fault for fault in condition.faults if not fault.generated)

    return Held(stack, preparation.run_id, job, resolve)
