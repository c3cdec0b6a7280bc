"""Arguments that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Runtime(StrEnum):
    DOCKER = "docker"
    PROCESS = "process"


ScenarioArgument = Annotated[Path, typer.Argument(help="A scenario file.", show_default=False)]
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.", show_default=False)]
ProfileOption = Annotated[str | None, typer.Option(metavar="PHRASE", help="Use this profile instead.")]
SeedOption = Annotated[int | None, typer.Option(help="Use this seed instead.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="A.B=VALUE", help="Change one key. May be repeated.")
]
RuntimeOption = Annotated[Runtime, typer.Option(help="`process` runs each service's command without Docker.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
OnlyOption = Annotated[str | None, typer.Option(metavar="CONDITION", help="Play just this condition.")]
OutOption = Annotated[Path | None, typer.Option(metavar="DIR", help="Default: a new folder in runs/.")]
FolderArgument = Annotated[
    Path, typer.Argument(metavar="FOLDER", help="Holds run folders, at any depth.", show_default=False)
]
DiscardWritesOption = Annotated[
    bool,
    typer.Option("--discard-writes", help="Leave your folders as they were, whatever the services write."),
]
JobsOption = Annotated[
    int | None,
    typer.Option(metavar="N", help="The most systems side by side. Default: what the host can vouch for."),
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Play on this Dask scheduler's workers.")
]
