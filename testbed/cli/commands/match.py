import json
from pathlib import Path
from typing import Annotated

import typer

from testbed.cli.console import console
from testbed.cli.options import FolderArgument, JsonOption
from testbed.errors import ExitCode, InputError


def match(
    phrase: Annotated[str, typer.Argument(help='Your conditions: "3G, 2 GB ARM", or a profile JSON.')],
    folder: FolderArgument,
    tags: Annotated[
        list[str] | None, typer.Option("--tag", metavar="TAG", help="Need this context tag. May be repeated.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Rank the systems tested under conditions at least as hard as yours. Exits 1 if there are none."""
    from testbed.experiments.comparing.match import match_runs
    from testbed.experiments.comparing.terminal import print_matches
    from testbed.spec.profile import read_profile

    try:
        asked = read_profile(phrase, Path())
    except ValueError as error:
        raise InputError(str(error)) from error
    found = match_runs(asked, folder, tags or ())
    if as_json:
        print(json.dumps(found.model_dump(mode="json"), indent=2))
    else:
        print_matches(found, console())
    raise typer.Exit(ExitCode.PASS if found.rankings else ExitCode.FAIL)
