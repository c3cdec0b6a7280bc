from typing import Annotated

import typer

from testbed.cli.console import console, say
from testbed.cli.options import (
    DiscardWritesOption,
    OnlyOption,
    OutOption,
    ProfileOption,
    Runtime,
    RuntimeOption,
    ScenarioArgument,
    SeedOption,
    SetOption,
)


def run(
    scenario: ScenarioArgument,
    out: OutOption = None,
    only: OnlyOption = None,
    profile: ProfileOption = None,
    seed: SeedOption = None,
    settings: SetOption = None,
    runtime: RuntimeOption = Runtime.DOCKER,
    discard_writes: DiscardWritesOption = False,
    repeat: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=100, help="Play it N times, each with its own seed.")
    ] = None,
) -> None:
    """Play a scenario, score it, and save the run."""
    from testbed.controller.session import Observer, run_plan
    from testbed.plan import Plan
    from testbed.report.progress import Progress
    from testbed.report.terminal import print_summary
    from testbed.scenario.resolve import load_plan

    def plan_with(*more: str) -> Plan:
        changes, as_processes = [*(settings or ()), *more], runtime is Runtime.PROCESS
        return load_plan(
            scenario, profile=profile, seed=seed, settings=changes, as_processes=as_processes
        ).only(only)

    plan = plan_with()
    screen = console()
    observer = Observer(say, lambda condition: Progress(condition, screen))
    if repeat is None:
        folder, result = run_plan(plan, scenario, out, observer, discard_writes=discard_writes)
        print_summary(result, screen)
        say(f"Saved in {folder.path}")
        raise typer.Exit(result.exit_code)

    from testbed.experiments.comparing.terminal import print_repeats
    from testbed.experiments.repeat import run_repeats

    # All are resolved first, so that editing the file meanwhile changes none of them.
    plans = [plan_with(f"seed={plan.seed + number}") for number in range(repeat)]
    path, repeats, code = run_repeats(plans, scenario, out, observer, discard_writes=discard_writes)
    if repeats.runs:
        print_repeats(repeats, screen)
        say(f"Saved in {path}")
    raise typer.Exit(code)
