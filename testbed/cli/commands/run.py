from pathlib import Path
from typing import Annotated

import typer

from testbed.cli.console import console, say
from testbed.cli.options import ProfileOption, Runtime, RuntimeOption, ScenarioArgument, SeedOption, SetOption


def run(
    scenario: ScenarioArgument,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: a new folder in runs/.")] = None,
    only: Annotated[str | None, typer.Option(metavar="CONDITION", help="Play just this condition.")] = None,
    profile: ProfileOption = None,
    seed: SeedOption = None,
    settings: SetOption = None,
    runtime: RuntimeOption = Runtime.DOCKER,
) -> None:
    """Play a scenario, score it, and save the run."""
    from testbed.report.progress import Progress
    from testbed.report.terminal import print_summary
    from testbed.run.session import Observer, run_plan
    from testbed.scenario.resolve import load_plan

    as_processes = runtime is Runtime.PROCESS
    plan = load_plan(scenario, profile=profile, seed=seed, settings=settings or (), as_processes=as_processes)
    screen = console()
    observer = Observer(say, lambda condition: Progress(condition, screen))
    folder, result = run_plan(plan.only(only), scenario, out, observer)
    print_summary(result, screen)
    say(f"Saved in {folder.path}")
    raise typer.Exit(result.exit_code)
