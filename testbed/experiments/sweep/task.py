"""One run of a sweep, played in a process of its own, here or on a Dask worker."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from testbed.errors import ExitCode, InputError, RigError
from testbed.experiments.host_lock import LONGEST_WAIT
from testbed.experiments.sweep.fingerprint import digest
from testbed.experiments.sweep.spec import Cell, Spec, describe

_TEARDOWN_DEADLINE = 300
_OVERHEAD = 6 * 3600  # Builds, downloads and slow starts. Each has a tighter deadline inside the run.


class Task(BaseModel):
    spec: Spec
    cell: Cell
    probe: Cell  # A cell like it, whose plan had `digest` when the sweep began.
    digest: str


def play(task: Task, out: Path, should_stop: Callable[[], bool]) -> None:
    """Leaves a scored run in `out`, unless it is stopped first."""
    plan = task.spec.plan(task.probe)
    if digest(plan) != task.digest:
        variables = f", or a variable ({', '.join(plan.variables)})" if plan.variables else ", or a variable"
        raise InputError(f"{task.spec.scenario}, its data{variables} is not as it was when the sweep began")
    conditions = task.spec.plan(task.cell).conditions.values()
    deadline = time.monotonic() + LONGEST_WAIT + _OVERHEAD + sum(c.warmup + c.duration for c in conditions)
    command = [sys.executable, "-P", "-m", "testbed.cli.sweep_run", *task.spec.arguments(task.cell, out)]
    with tempfile.TemporaryFile() as errors:
        # In its own session, a Ctrl-C reaches it once, and through its input alone.
        child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=errors, start_new_session=True
        )
        try:
            while child.poll() is None and not should_stop() and time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0.2)
        finally:
            _end(child)
        errors.seek(0)
        message = errors.read().decode(errors="replace").strip().removeprefix("error: ")[-2000:]
    if should_stop() or (out / "result.json").exists():
        return
    kind = InputError if child.returncode == ExitCode.BAD_INPUT else RigError
    raise kind(f"{describe(task.cell)}: {message or f'the run ended with code {child.returncode}'}")


def _end(child: "subprocess.Popen[bytes]") -> None:
    assert child.stdin is not None
    child.stdin.close()
    try:
        child.wait(_TEARDOWN_DEADLINE)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait(10)
