"""The Python interface. Nothing else in the package is public."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from testbed.controller.live_system import LiveSystem
from testbed.controller.rescoring import rescore
from testbed.controller.session import Observer, run_plan
from testbed.controller.system import System
from testbed.errors import ExitCode, InputError, RigError, StartError
from testbed.experiments.explore import driver
from testbed.experiments.explore.result import Exploration
from testbed.experiments.explore.subject import Subject
from testbed.history.folder import RunFolder
from testbed.plan import Plan
from testbed.scenario.resolve import load_plan
from testbed.scoring.result import Result
from testbed.scoring.run import score_run

__all__ = [
    "Exploration",
    "InputError",
    "Result",
    "RigError",
    "StartError",
    "System",
    "explore",
    "run",
    "score",
    "up",
]

_Path = str | PathLike[str]
_Runtime = Literal["docker", "process"]


def _as_typed(settings: Mapping[str, Any]) -> list[str]:
    return [f"{key}={json.dumps(value, default=str)}" for key, value in settings.items()]


def _load(
    scenario: _Path,
    profile: str | None,
    seed: int | None,
    settings: Mapping[str, Any] | None,
    runtime: _Runtime,
    more: tuple[str, ...] = (),
) -> Plan:
    typed, as_processes = [*_as_typed(settings or {}), *more], _checked(runtime) == "process"
    return load_plan(Path(scenario), profile=profile, seed=seed, settings=typed, as_processes=as_processes)


def _checked(runtime: _Runtime) -> _Runtime:
    if runtime not in ("docker", "process"):
        raise InputError(f"runtime is docker or process, not {runtime!r}")
    return runtime


def run(
    scenario: _Path,
    *,
    out: _Path | None = None,
    only: str | None = None,
    profile: str | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    runtime: _Runtime = "docker",
    discard_writes: bool = False,
) -> Result:
    """Plays a scenario and saves the run, as `testbed run` does. `settings` is `--set`, as a mapping."""
    plan = _load(scenario, profile, seed, settings, runtime).only(only)
    folder = None if out is None else Path(out)
    _, result = run_plan(plan, Path(scenario), folder, Observer(), discard_writes=discard_writes)
    if result.exit_code is ExitCode.INTERRUPTED:
        raise KeyboardInterrupt
    return result


def explore(
    scenario: _Path,
    *,
    budget: str | float | None = None,
    out: _Path | None = None,
    profile: str | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    runtime: _Runtime = "docker",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Exploration:
    """Searches for faults that break the system, as `testbed explore` does. `budget` is "2m", or seconds."""
    subject = Subject.of(Path(scenario), profile, seed, _as_typed(settings or {}), _checked(runtime))
    folder = None if out is None else Path(out)
    exploration = driver.explore(subject, budget, folder, lambda line: None, jobs=jobs, scheduler=scheduler)
    if exploration.interrupted:
        raise KeyboardInterrupt
    return exploration


def score(folder: _Path, *, settings: Mapping[str, Any] | None = None) -> Result:
    """Scores a saved run again, and saves nothing. `settings` is `testbed score`'s `--set`, as a mapping."""
    if not settings:
        return score_run(RunFolder(Path(folder))).result
    with TemporaryDirectory() as scratch:
        return rescore(RunFolder(Path(folder)), _as_typed(settings), (), Path(scratch), lambda _: None).result


@contextmanager
def up(
    scenario: _Path,
    *,
    profile: str | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    runtime: _Runtime = "docker",
    discard_writes: bool = False,
) -> Iterator[System]:
    """Holds the system up under its limits and links, with no load and no timeline."""
    load = partial(_load, scenario, profile, seed, settings, runtime)
    with LiveSystem(load, lambda message: None, discard_writes=discard_writes) as live:
        yield System(live)
