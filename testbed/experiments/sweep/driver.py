"""Opens or resumes a sweep's folder, and plays what is left."""

import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from pydantic import ValidationError

from testbed.controller.interrupts import on_interrupt
from testbed.errors import InputError, RigError
from testbed.experiments.comparing.saved import read_run
from testbed.experiments.series import series_folder, slug
from testbed.experiments.sweep.fingerprint import digest, sealed
from testbed.experiments.sweep.record import FILE, Record, played
from testbed.experiments.sweep.runners import Runner
from testbed.experiments.sweep.spec import Cell, Spec, describe
from testbed.experiments.sweep.task import Task
from testbed.history.folder import RunFolder
from testbed.workload.prepare import prepare_workloads

_LOCK = ".sweep.lock"


class Sweep:
    def __init__(self, folder: Path, record: Record, digests: dict[str, str]) -> None:
        self.folder, self.record, self.digests = folder, record, digests
        self.interrupted = False

    @classmethod
    @contextmanager
    def open(cls, spec: Spec, out: Path | None) -> Iterator[Self]:
        name, digests = _checked(spec)
        spec = spec.informed()
        folder = series_folder(out, f"{name[:40]}-sweep")
        if not (folder / FILE).exists() and any(path.name != _LOCK for path in folder.iterdir()):
            raise InputError(f"{folder} already exists, and is not a sweep; choose another --out")
        lock = FileLock(folder / _LOCK)
        try:
            lock.acquire(timeout=0)
        except Timeout as error:
            raise InputError(f"another sweep is running in {folder}") from error
        try:
            yield cls(folder, _record(folder / FILE, spec, name, digests), digests)
        finally:
            lock.release()

    def play(self, runner: Runner, say: Callable[[str], None]) -> None:
        record = self.record
        since = len(record.runs)
        if since:
            say(f"Resuming after {since} run{'s' * (since != 1)}")
        running: dict[Path, Cell] = {}
        with closing(runner), on_interrupt(self._interrupt):
            wanted = self._save(since)
            while wanted and not self.interrupted:
                for base, cell in wanted:
                    if cell not in running.values() and runner.has_room():
                        probe = record.spec.probes(base)[0]
                        task = Task(
                            spec=record.spec, cell=cell, probe=probe, digest=self.digests[describe(probe)]
                        )
                        running[out := self._new_path(cell, list(running))] = cell
                        say(f"Playing {describe(cell)}")
                        runner.start(task, out.resolve())
                for done in runner.finished(self._interrupt):
                    out = self.folder / done.name
                    self._add(running.pop(out), out, say)
                    wanted = self._save(since)

    def _interrupt(self) -> None:
        self.interrupted = True

    def _add(self, cell: Cell, out: Path, say: Callable[[str], None]) -> None:
        if not (out / "result.json").exists():
            return
        run = read_run(out)
        if run.result.status == "interrupted" and self.interrupted:
            return
        entry = played(cell, run)
        before = self.record.latest(cell)
        if run.result.status == "broken" and before is not None and before.reason == entry.reason:
            raise RigError(f"{describe(cell)}: {entry.reason}")  # It would break every other cell too.
        self.record.runs.append(entry)
        say(f"  {describe(cell)}: {entry.verdict.upper()}" + (f" ({entry.reason})" if entry.reason else ""))

    def _save(self, since: int) -> list[tuple[Cell, Cell]]:
        wanted = self.record.wanted(since)
        saved = self.record.model_copy(update={"spec": self.record.spec.as_saved()})
        RunFolder(self.folder).write(FILE, saved.model_dump_json(indent=1) + "\n")
        return wanted

    def _new_path(self, cell: Cell, taken: list[Path]) -> Path:
        """Folders are numbered, so one that an interrupted run left is never in the way."""
        numbers = [path.name.partition("-")[0] for path in (*self.folder.iterdir(), *taken)]
        number = 1 + max((int(text) for text in numbers if text.isdecimal()), default=0)
        return self.folder / f"{number:03}-{slug('-'.join(cell.values())) or 'run'}"


def _checked(spec: Spec) -> tuple[str, dict[str, str]]:
    """Resolves every cell before any is played. Gives the scenario's name, and each one's digest."""
    digests, names, loads = {}, [], set()
    for probe in (probe for cell in spec.cells() for probe in spec.probes(cell)):
        try:
            plan = spec.plan(probe)
            for condition in plan.conditions.values():
                if (key := repr((condition.loads, condition.duration))) not in loads:
                    loads.add(key)
                    prepare_workloads(condition, plan.seed)
        except InputError as error:
            raise InputError(f"with {describe(probe)}: {error}") from error
        if spec.search is not None and not any(condition.gates for condition in plan.conditions.values()):
            raise InputError("--find looks for where the gates stop passing, so the scenario needs `expect`")
        digests[describe(probe)] = digest(plan)
        names.append(plan.name)
    return names[0], digests


def _record(path: Path, spec: Spec, name: str, digests: dict[str, str]) -> Record:
    if not path.exists():
        salt = secrets.token_hex(16)
        return Record(name=name, spec=spec, salt=salt, fingerprint=sealed(digests.values(), salt))
    try:
        record = Record.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(f"{path} is damaged or from another version; choose another --out") from error
    anew = "to start anew, choose another --out"
    if not record.runs:  # Nothing would be mixed up.
        return record.model_copy(
            update={"name": name, "spec": spec, "fingerprint": sealed(digests.values(), record.salt)}
        )
    if not record.spec.asks_the_same(spec):
        raise InputError(f"{path.parent} holds a sweep with other options (see `spec` in {FILE}); {anew}")
    is_unchanged = record.fingerprint == sealed(digests.values(), record.salt)
    if not is_unchanged and not _only_testbed_changed(record, spec, path.parent):
        raise InputError(
            f"the scenario, its data, a --set or a variable has changed since {path.parent} began; {anew}"
        )
    return record.model_copy(update={"spec": spec})


def _only_testbed_changed(record: Record, spec: Spec, folder: Path) -> bool:
    """A later version's plans have more keys. The first run's manifest shows which there were then."""
    try:
        earlier = json.loads((folder / record.runs[0].run / "manifest.json").read_bytes())["plan"]
    except (OSError, ValueError, KeyError, TypeError):
        return False
    digests = [digest(spec.plan(probe), earlier) for cell in spec.cells() for probe in spec.probes(cell)]
    return record.fingerprint == sealed(digests, record.salt)
