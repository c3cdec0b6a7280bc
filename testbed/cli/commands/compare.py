import json
from pathlib import Path
from typing import Annotated

import typer

from testbed.cli.console import console
from testbed.cli.options import JsonOption


def compare(
    baseline: Annotated[Path, typer.Argument(help="A run, or the folder of a --repeat.", show_default=False)],
    candidates: Annotated[list[Path], typer.Argument(help="Each is held against it.", show_default=False)],
    as_json: JsonOption = False,
) -> None:
    """Say which differences between runs exceed the noise. Exits 1 on a regression, 3 if it cannot tell."""
    from testbed.experiments.comparing.compare import compare_sides, read_side
    from testbed.experiments.comparing.terminal import print_comparison

    found = compare_sides(read_side(baseline), [read_side(path) for path in candidates])
    if as_json:
        print(json.dumps(found.model_dump(mode="json"), indent=2))
    else:
        for comparison in found.comparisons:
            print_comparison(comparison, console())
    raise typer.Exit(found.exit_code)
