import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from testbed.cli.console import console
from testbed.cli.options import JsonOption

_ONLY_HELP = "Keep the requests that hold this text. Default: those of the load's method and path."


class Unit(StrEnum):
    S = "s"
    MS = "ms"
    US = "us"
    NS = "ns"


def drift(
    run: Annotated[Path, typer.Argument(help="A run, or the folder of a --repeat.", show_default=False)],
    logs: Annotated[
        list[Path], typer.Argument(help="The deployed service's request logs.", show_default=False)
    ],
    only: Annotated[str | None, typer.Option(metavar="TEXT", help=_ONLY_HELP)] = None,
    column: Annotated[str | None, typer.Option(metavar="NAME", help="Holds when each request came.")] = None,
    wait: Annotated[str | None, typer.Option(metavar="NAME", help="Holds how long each took.")] = None,
    unit: Annotated[
        Unit | None, typer.Option(help="Of how long each took, where the log does not say.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Say where the field has drifted from a run's card. Exits 1 if it is worse, 3 if it cannot tell."""
    from testbed.errors import InputError
    from testbed.experiments.comparing.compare import read_side
    from testbed.experiments.comparing.drift import find_drift
    from testbed.experiments.comparing.terminal import print_drift
    from testbed.spec.arrivals import Replay
    from testbed.workload.arrivals.replies import ReplyReader

    if missing := next((log for log in logs if not log.is_file()), None):
        raise InputError(f"{missing} is not a file")
    each_once = {log.resolve(): log for log in logs}.values()
    replays = [Replay(trace=str(log), only=only, column=column) for log in each_once]
    found = find_drift(read_side(run), replays, ReplyReader(wait, unit))
    if as_json:
        print(json.dumps(found.model_dump(mode="json"), indent=2))
    else:
        print_drift(found, console())
    raise typer.Exit(found.exit_code)
