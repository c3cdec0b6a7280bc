from typing import Annotated

import typer

from testbed.cli.console import console, say
from testbed.cli.options import OutOption, ProfileOption, ScenarioArgument, SeedOption, SetOption

_ADDRESS = "The board's Docker engine, such as ssh://pi@clinic-pi."


def board(
    scenario: ScenarioArgument,
    address: Annotated[str, typer.Argument(help=_ADDRESS, show_default=False)],
    out: OutOption = None,
    profile: ProfileOption = None,
    seed: SeedOption = None,
    settings: SetOption = None,
) -> None:
    """Play a scenario on a real board and emulated, and show the two side by side."""
    from testbed.controller.session import Observer
    from testbed.experiments.board import play_both
    from testbed.experiments.comparing.side_by_side import print_side_by_side
    from testbed.report.progress import Progress
    from testbed.scenario.resolve import load_plan

    plan, screen = load_plan(scenario, profile=profile, seed=seed, settings=settings or ()), console()
    observer = Observer(say, lambda condition: Progress(condition, screen))
    folder, both, code = play_both(plan, scenario, address, out, observer)
    if both is not None:
        print_side_by_side(both, screen)
    say(f"Saved in {folder}")
    raise typer.Exit(code)
