from pathlib import Path
from typing import Annotated

import typer

from testbed.cli.console import say
from testbed.cli.options import ScenarioArgument, SeedOption, SetOption


def samples(
    scenario: ScenarioArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    count: Annotated[int, typer.Option(min=1, help="For each load in each condition.")] = 5,
    seed: SeedOption = None,
    settings: SetOption = None,
) -> None:
    """Write out a few perturbed inputs beside their originals, to see and hear what will be sent."""
    from testbed.scenario.resolve import load_plan
    from testbed.workload.samples import write_samples

    written = write_samples(load_plan(scenario, seed=seed, settings=settings or ()), out, count)
    say(f"Wrote {written} samples to {out}; they are listed in samples.jsonl")
