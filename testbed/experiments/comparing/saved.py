"""Saved runs, and finding them in a folder."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ValidationError

from testbed.errors import InputError
from testbed.history import format_1
from testbed.history.folder import RunFolder
from testbed.history.manifest import Manifest
from testbed.plan import STRESSED, Plan
from testbed.scoring.remark import Prose
from testbed.scoring.result import RULES_VERSION, Result
from testbed.scoring.run import score_run
from testbed.spec.judging import DEFAULT_SCORE

_MOST_FOLDERS = 50_000


class LeftOut(BaseModel):
    run: Prose
    reasons: list[Prose]


@dataclass(frozen=True, eq=False)
class SavedRun:
    path: Path
    manifest: Manifest
    result: Result
    started: datetime

    @property
    def plan(self) -> Plan:
        return self.manifest.plan

    @property
    def condition(self) -> str:
        return main_condition(self.result)

    @cached_property
    def variant(self) -> str:
        """What a sweep changed in the services. A manifest cannot say, as it hides their environment."""
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            runs = json.loads((self.path.parent / "sweep.json").read_bytes())["runs"]
            cell = {run["run"]: run["cell"] for run in runs}[self.path.name]
            return ", ".join(f"{key}={value}" for key, value in cell.items() if key.startswith("services."))
        return ""


def main_condition(result: Result) -> str:
    return STRESSED if STRESSED in result.conditions else list(result.conditions)[-1]


def distrust(result: Result) -> str | None:
    """Why a run's numbers are not to be used. A gate that could not be judged is no such reason."""
    state = "has a doubt" if result.verdict == "fail" else "is inconclusive"
    return f"it {state}: {result.doubts[0].text}" if result.doubts else None


def read_run(path: Path) -> SavedRun:
    manifest = RunFolder(path).read_manifest()
    again = f"`testbed score {path}` writes it anew"
    try:
        result = Result.model_validate_json((path / "result.json").read_bytes())
        started = datetime.fromisoformat(manifest.started).astimezone(UTC)
    except OSError as error:
        raise InputError(f"{path / 'result.json'}: {error.strerror}; {again}") from error
    except ValidationError as error:
        raise InputError(f"{path / 'result.json'} is damaged or from another version; {again}") from error
    except ValueError as error:
        raise InputError(f"{path / 'manifest.json'} is damaged: started: {error}") from error
    if not result.conditions or set(result.conditions) != set(manifest.plan.conditions):
        raise InputError(f"{path / 'result.json'} is not this run's; {again}")
    return SavedRun(path, manifest, _by_todays_rules(RunFolder(path), result), started)


def _by_todays_rules(folder: RunFolder, result: Result) -> Result:
    """Else a change in what a metric means would pass for a change in the system."""
    if result.rules_version < RULES_VERSION and all(
        folder.history_path(c).exists() for c in result.conditions
    ):
        with suppress(InputError):  # Such as for a score of the user's own, whose file has gone.
            return score_run(folder).result
    return result


def scored_like(run: SavedRun, baseline: SavedRun) -> SavedRun:
    """A scenario that names no score had another one in format 1, and its baselines must stay of use."""
    if baseline.manifest.format != 1:
        return run
    then = {load.name: load.score for c in baseline.plan.conditions.values() for load in c.loads}
    plan = run.plan.model_copy(deep=True)
    for loads in (condition.loads for condition in plan.conditions.values()):
        for index, load in enumerate(loads):
            if (then.get(load.name), load.score) == (format_1.DEFAULT_SCORE, DEFAULT_SCORE):
                loads[index] = load.model_copy(update={"score": format_1.DEFAULT_SCORE})
    if plan == run.plan:
        return run
    scored = score_run(RunFolder(run.path), run.manifest.model_copy(update={"plan": plan}))
    return replace(run, manifest=scored.manifest, result=scored.result)


def find_runs(folder: Path) -> tuple[list[SavedRun], list[LeftOut]]:
    """The runs at or below a folder, oldest first, and those that cannot be read."""
    if not folder.is_dir():
        raise InputError(
            f"{folder} is not a folder of runs" if folder.exists() else f"{folder} does not exist"
        )
    runs: dict[tuple[str, datetime], SavedRun] = {}
    left_out = []
    seen = set()
    for here, folders, files in os.walk(folder, followlinks=True):
        is_new = (real := os.path.realpath(here)) not in seen
        seen.add(real)
        if len(seen) > _MOST_FOLDERS:
            raise InputError(f"{folder} holds over {_MOST_FOLDERS:,} folders; name one nearer to the runs")
        folders[:] = sorted(name for name in folders if is_new and not name.startswith((".", "__MACOSX")))
        if not is_new or "manifest.json" not in files:
            continue
        try:
            run = read_run(Path(here))
        except InputError as error:
            left_out.append(LeftOut(run=here, reasons=[str(error)]))
            continue
        folders.clear()
        # A copy is no second piece of evidence.
        if (first := runs.setdefault((run.manifest.run_id, run.started), run)) is not run:
            left_out.append(LeftOut(run=here, reasons=[f"it is a copy of {first.path}"]))
    if not runs:
        raise InputError(left_out[0].reasons[0] if left_out else f"{folder} holds no run")
    return sorted(runs.values(), key=lambda run: run.started), left_out
