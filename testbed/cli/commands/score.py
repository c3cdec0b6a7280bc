from pathlib import Path
from typing import Annotated

import typer

from testbed.cli.console import console, say
from testbed.cli.options import RunArgument


def score(
    run: RunArgument,
    expect: Annotated[
        list[str] | None, typer.Option(metavar="GATE", help="Add this gate. May be repeated.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="A.B=VALUE",
            help="Replace `expect`, or a key that judges replies, such as load.fallback. May be repeated.",
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: a new folder in RUN.")] = None,
) -> None:
    """Score a saved run again. This rewrites its reports, or with any option writes new ones apart."""
    from testbed.controller.ownership import give_to_sudo_user
    from testbed.controller.rescoring import rescore
    from testbed.history.folder import RunFolder
    from testbed.report.files import write_reports
    from testbed.report.terminal import print_summary
    from testbed.scoring.run import score_run

    first, is_apart = RunFolder(run), bool(expect or settings or out)
    scored = rescore(first, settings or (), expect or (), out, say) if is_apart else score_run(first)
    print_summary(scored.result, console())
    write_reports(scored)
    if is_apart:
        give_to_sudo_user(scored.folder.path)
        say(f"Saved in {scored.folder.path}")
    raise typer.Exit(scored.result.exit_code)
