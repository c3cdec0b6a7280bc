from typing import Annotated

import typer

from testbed.cli.console import say
from testbed.cli.options import (
    DiscardWritesOption,
    ProfileOption,
    Runtime,
    RuntimeOption,
    ScenarioArgument,
    SetOption,
)


def up(
    scenario: ScenarioArgument,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. Default: a free one.")] = 0,
    profile: ProfileOption = None,
    settings: SetOption = None,
    runtime: RuntimeOption = Runtime.DOCKER,
    discard_writes: DiscardWritesOption = False,
) -> None:
    """Hold the system up behind its links, to try it by hand and switch faults on and off."""
    from testbed.cli.fault_prompt import operate
    from testbed.controller.live_system import LiveSystem
    from testbed.plan import Plan
    from testbed.scenario.resolve import load_plan

    def load(more: tuple[str, ...]) -> Plan:
        given = [*(settings or ()), *more]
        return load_plan(scenario, profile=profile, settings=given, as_processes=runtime is Runtime.PROCESS)

    with LiveSystem(load, say, discard_writes=discard_writes) as system:
        operate(system, port, say)
