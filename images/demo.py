"""Runs both variants of the sample RAG system on a weak device and a bad link, side by side."""

import argparse
import os
import sys
from datetime import datetime
from pathlib import Path

from builder.commands import BuildError, run

from testbed.cli.console import console, say
from testbed.controller.session import Observer, run_plan
from testbed.errors import ExitCode, InputError, RigError
from testbed.report.progress import Progress
from testbed.report.terminal import print_side_by_side
from testbed.rig.engine import connect
from testbed.scenario.resolve import load_plan

IMAGES = Path(__file__).resolve().parent
SCENARIO = IMAGES.parent / "scenarios" / "rag.yaml"
EXPECTED = {"resilient": "pass", "naive": "fail"}


def has_engine() -> bool:
    try:
        connect()
    except RigError:
        return False
    return True


def as_processes() -> list[str]:
    model = IMAGES.parent / ".venv" / "rag-model"
    fetching = (sys.executable, "-m", "clinic_rag.model", model)
    run("env", f"PYTHONPATH={IMAGES / 'rag'}", *fetching, timeout=900)
    shared = {"PYTHONPATH": IMAGES / "rag", "MODEL_DIR": model, "PYTHONDONTWRITEBYTECODE": "1"}
    shared["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return [
        f"services.{s}.environment.{key}={value}" for s in ("app", "reader") for key, value in shared.items()
    ]


def with_corpus(squad: Path, *, in_docker: bool) -> list[str]:
    settings = [
        f"load.dataset={squad}",
        "load.group_by=[]",
        f"services.app.environment.CORPUS={'/corpus.json' if in_docker else squad}",
    ]
    return settings + [f'services.app.volumes=["{squad}:/corpus.json:ro"]'] * in_docker


def demonstrate(squad: Path | None) -> bool:
    in_docker = has_engine()
    if in_docker:
        say("Building the sample's images, if they are not current")
        run(sys.executable, IMAGES / "build.py", "rag", timeout=3600)
    elif os.geteuid() != 0:
        raise RigError("no Docker engine answers, and local processes need root: try `sudo make demo`")
    else:
        say("No Docker engine answers, so the same system runs as local processes, with no ARM check.")
    settings = [] if in_docker else as_processes()
    settings += with_corpus(squad.resolve(), in_docker=in_docker) if squad else []
    screen, folder = console(), Path("runs", f"demo-{datetime.now():%Y%m%d-%H%M%S}")
    observer = Observer(say, lambda condition: Progress(condition, screen))
    results = []
    for variant in EXPECTED:
        say(f"\nThe {variant} variant")
        own = [f"name={variant}", f"card.version={variant}", f"services.app.environment.VARIANT={variant}"]
        plan = load_plan(SCENARIO, settings=settings + own, as_processes=not in_docker)
        results.append(run_plan(plan, SCENARIO, folder / variant, observer)[1])
        if results[-1].exit_code is ExitCode.INTERRUPTED:
            raise KeyboardInterrupt
    print_side_by_side(results, screen)
    say("\n".join(f"Card: {folder / variant / 'card.html'}" for variant in EXPECTED))
    return [result.verdict for result in results] == list(EXPECTED.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("squad", nargs="?", type=Path, help="a SQuAD file, as both corpus and questions")
    try:
        if demonstrate(parser.parse_args().squad):
            return 0
        say("error: the resilient variant should have passed, and the naive one failed", stderr=True)
    except (BuildError, InputError, RigError) as error:
        say(f"error: {error}", stderr=True)
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED
    return 1


if __name__ == "__main__":
    sys.exit(main())
