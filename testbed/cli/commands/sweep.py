from typing import Annotated

import typer

from testbed.cli.console import console, say
from testbed.cli.options import (
    JobsOption,
    OnlyOption,
    OutOption,
    Runtime,
    RuntimeOption,
    ScenarioArgument,
    SchedulerOption,
    SeedOption,
    SetOption,
)
from testbed.errors import ExitCode, InputError


def sweep(
    scenario: ScenarioArgument,
    profiles: Annotated[
        list[str] | None, typer.Option("--profile", metavar="PHRASE", help="Try this. May be repeated.")
    ] = None,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="A.B=X,Y", help="Try each value of a key. May be repeated.")
    ] = None,
    find: Annotated[
        str | None, typer.Option(metavar="A.B=LOW..HIGH", help="Search for where the gates stop passing.")
    ] = None,
    within: Annotated[str, typer.Option(metavar="SHARE", help="How closely --find must tell.")] = "10%",
    metric: Annotated[str, typer.Option(metavar="NAME", help="What the heat map shows.")] = "success_rate",
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    out: OutOption = None,
    only: OnlyOption = None,
    seed: SeedOption = None,
    settings: SetOption = None,
    runtime: RuntimeOption = Runtime.DOCKER,
) -> None:
    """Play a matrix of profiles and values, or find a breaking point. The same --out resumes."""
    from testbed.experiments.room import check_jobs
    from testbed.experiments.sweep.cluster import Cluster
    from testbed.experiments.sweep.driver import Sweep
    from testbed.experiments.sweep.heat_map import print_sweep, sweep_page
    from testbed.experiments.sweep.runners import Local, Runner, SideBySide
    from testbed.experiments.sweep.search import parse_search
    from testbed.experiments.sweep.spec import Spec, parse_axes
    from testbed.history.folder import RunFolder
    from testbed.spec.metrics import METRICS
    from testbed.spec.suggest import unknown

    check_jobs(jobs)
    if metric not in METRICS:
        raise InputError(f"--metric: {unknown('metric', metric, METRICS)}")
    search = None if find is None else parse_search(find, within)
    spec = Spec(
        scenario=str(scenario.resolve()),
        axes=parse_axes(profiles or (), vary or (), settings or (), search.key if search else None),
        search=search,
        settings=settings or [],
        seed=seed,
        only=only,
        runtime=runtime.value,
    )
    with Sweep.open(spec, out) as opened:
        resume = f"To resume, give the same command with --out {opened.folder}"
        if len(spec.cells()) == 1:
            jobs = 1
        elif jobs is None and (shared := spec.why_one_at_a_time()):
            say(f"Runs would share {shared}, so each host plays one at a time; --jobs allows more")
            jobs = 1
        try:
            runner: Runner = Local(say) if jobs == 1 else SideBySide(jobs)
            opened.play(runner if scheduler is None else Cluster(scheduler, jobs, say), say)
        finally:
            if opened.record.runs:
                RunFolder(opened.folder).write("sweep.html", sweep_page(opened.record, metric))
                print_sweep(opened.record, metric, console())
                is_finished = not opened.record.wanted(since=0)
                say(f"Saved in {opened.folder}" if is_finished else resume)
    raise typer.Exit(ExitCode.INTERRUPTED if opened.interrupted else opened.record.exit_code)
