import typer

from testbed.cli.console import console
from testbed.cli.options import RunArgument


def score(run: RunArgument) -> None:
    """Score a saved run again, and rewrite its reports."""
    from testbed.history.folder import RunFolder
    from testbed.report.files import write_reports
    from testbed.report.terminal import print_summary
    from testbed.scoring.run import score_run

    scored = score_run(RunFolder(run))
    print_summary(scored.result, console())
    write_reports(scored)
    raise typer.Exit(scored.result.exit_code)
