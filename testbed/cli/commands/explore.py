from typing import Annotated

import typer

from testbed.cli.console import console, say
from testbed.cli.options import (
    JobsOption,
    OutOption,
    ProfileOption,
    Runtime,
    RuntimeOption,
    ScenarioArgument,
    SchedulerOption,
    SeedOption,
    SetOption,
)


def explore(
    scenario: ScenarioArgument,
    budget: Annotated[
        str | None, typer.Option(metavar="TIME", help="How long to search. Default: 2m, or ten trials' time.")
    ] = None,
    out: OutOption = None,
    profile: ProfileOption = None,
    seed: SeedOption = None,
    settings: SetOption = None,
    runtime: RuntimeOption = Runtime.DOCKER,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Find the faults that break a system, and shrink each to a scenario. The same --out resumes."""
    from testbed.experiments.explore import driver
    from testbed.experiments.explore.reports import print_exploration
    from testbed.experiments.explore.subject import Subject

    subject = Subject.of(scenario, profile, seed, settings or (), runtime.value)
    exploration = driver.explore(subject, budget, out, say, jobs=jobs, scheduler=scheduler)
    print_exploration(exploration, console())
    say(f"Saved in {exploration.folder}. To go on, give the same command with that as --out")
    raise typer.Exit(exploration.exit_code)
