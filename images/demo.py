"""Runs both variants of the sample RAG system on a weak device and a bad link, side by side."""

import argparse
import json
import os
import sys
import tempfile
from datetime import datetime
from pathlib import Path

from builder import engine
from builder.base import build_base
from builder.commands import BuildError
from builder.samples import SAMPLES, NoModelsError, SampleBuilder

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
SERVICES = ("app", "reader")
HUB_PATIENCE = 180  # Seconds. Any longer, and the demo would not end within ten minutes.
WITHOUT_MODELS = (
    "So the demo runs with no models: both services match keywords. The variants differ as they would with "
    "them, but the device has almost nothing to do, so its size and speed hardly show. To get the models, "
    "run `.venv/bin/python images/build.py rag`, which waits longer; HF_ENDPOINT names another hub."
)


def has_engine() -> bool:
    try:
        connect()
    except RigError:
        return False
    return True


def build_images(builder: SampleBuilder) -> None:
    for tag, architecture in engine.architectures().items():
        build_base(tag, architecture)
        builder(tag, architecture)


def as_processes(builder: SampleBuilder) -> list[str]:
    shared = {"PYTHONPATH": IMAGES / "rag", "PYTHONDONTWRITEBYTECODE": "1", "OPENBLAS_NUM_THREADS": "1"}
    shared |= {"MODEL_DIR": builder.models} if builder.with_models else {}
    shared["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return [f"services.{s}.environment.{key}={value}" for s in SERVICES for key, value in shared.items()]


def with_corpus(squad: Path, builder: SampleBuilder, *, in_docker: bool) -> list[str]:
    files = {"CORPUS": squad}
    if builder.with_models:
        say(f"Embedding {squad.name}")
        files["VECTORS"] = builder.scratch / "vectors.npz"
        builder.run_module("clinic_rag.hybrid", *files.values(), timeout=900, MODEL_DIR=builder.models)
    seen_at = {"CORPUS": Path("/corpus.json"), "VECTORS": Path("/vectors.npz")} if in_docker else files
    # SQuAD's passages are twice as long as the handbook's, and so take twice as long to read.
    settings = [f"load.dataset={squad}", "load.group_by=[]", "load.rate=2/s"]
    settings += [f"services.app.environment.{name}={seen_at[name]}" for name in files]
    volumes = json.dumps([f"{path}:{seen_at[name]}:ro" for name, path in files.items()])
    return settings + [f"services.app.volumes={volumes}"] * in_docker


def prepare(builder: SampleBuilder, squad: Path | None, *, in_docker: bool) -> list[str]:
    """Makes what the scenario needs, and returns the settings that point it there."""
    try:
        if in_docker:
            build_images(builder)
        settings = [] if in_docker else as_processes(builder)
        settings += with_corpus(squad.resolve(), builder, in_docker=in_docker) if squad else []
    except NoModelsError as error:
        say(f"{error}\n{WITHOUT_MODELS}")
        builder.with_models = False
        return prepare(builder, squad, in_docker=in_docker)
    if squad or not builder.with_models:
        # Some answers are then always wrong. A longer reference tells them from a slow recovery.
        settings.append("reference.duration=60s")
    models = "real" if builder.with_models else "none"
    return settings + [f"services.{name}.environment.MODELS={models}" for name in SERVICES]


def demonstrate(squad: Path | None, scratch: Path) -> bool:
    in_docker = has_engine()
    if in_docker:
        say("Building the sample's images, if they are not current. Their models are a download of 285 MB.")
    elif os.geteuid() != 0:
        raise RigError("no Docker engine answers, and local processes need root: try `sudo make demo`")
    else:
        say("No Docker engine answers, so the same system runs as local processes, with no ARM check.")
    builder = SampleBuilder(SAMPLES["rag"], scratch, patience=HUB_PATIENCE)
    settings = prepare(builder, squad, in_docker=in_docker)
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
    if not builder.with_models:
        say("These ran with no models, which could not be fetched.")
    elif in_docker:
        say("To see on which boards it fits: make boards")
    return [result.verdict for result in results] == list(EXPECTED.values())


def main(scratch: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("squad", nargs="?", type=Path, help="a SQuAD file, as both corpus and questions")
    try:
        if demonstrate(parser.parse_args().squad, scratch):
            return 0
        say("error: the resilient variant should have passed, and the naive one failed", stderr=True)
    except (BuildError, InputError, RigError) as error:
        say(f"error: {error}", stderr=True)
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED
    return 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="testbed-demo-") as folder:
        sys.exit(main(Path(folder)))
