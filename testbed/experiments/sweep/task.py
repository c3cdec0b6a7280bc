"""One run of a sweep, here or on a Dask worker."""

from pathlib import Path

from pydantic import BaseModel

from testbed.controller.session import Observer, run_plan
from testbed.errors import InputError, RigError, StartError
from testbed.experiments.host_lock import host_lock
from testbed.experiments.sweep.fingerprint import digest
from testbed.experiments.sweep.spec import Cell, Spec, describe


class Task(BaseModel):
    spec: Spec
    cell: Cell
    probe: Cell  # A cell like it, whose plan had `digest` when the sweep began.
    digest: str
    party: str | None = None  # Runs that have the same may be played side by side.
    lane: int = 0


def play(task: Task, out: Path, observer: Observer) -> None:
    """Leaves a scored run in `out`, and the user's files as they were, for the next cell to start from."""
    spec = task.spec
    with host_lock(observer.say, task.party):
        probed = spec.plan(task.probe)
        if digest(probed) != task.digest:
            named = f" ({', '.join(probed.variables)})" if probed.variables else ""
            raise InputError(
                f"{spec.scenario}, its data, or a variable{named} is not as it was when the sweep began"
            )
        try:
            run_plan(
                spec.plan(task.cell), Path(spec.scenario), out, observer, discard_writes=True, lane=task.lane
            )
        except InputError as error:
            raise InputError(f"{describe(task.cell)}: {error}") from error
        except (RigError, StartError, OSError) as error:  # A cell that only fails has a result instead.
            raise RigError(f"{describe(task.cell)}: {error}") from error
