"""An exploration's folder: the trials so far, from which it resumes, and all that is written of them."""

import io
import os
import secrets
import shutil
import textwrap
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import yaml
from filelock import FileLock, Timeout
from pydantic import ValidationError

from testbed.controller.ownership import give_to_sudo_user
from testbed.errors import InputError
from testbed.experiments.dask_client import own_version
from testbed.experiments.explore.reports import recurrence, render
from testbed.experiments.explore.result import Exploration, Failure
from testbed.experiments.explore.subject import Subject, fingerprint_of, steadying, trial_keys
from testbed.experiments.explore.trials import STARTS, Played
from testbed.experiments.series import series_folder
from testbed.experiments.sweep.fingerprint import sealed
from testbed.hiding.secrets import Secrets
from testbed.history.folder import RunFolder
from testbed.plan import Plan
from testbed.report.files import write_reports
from testbed.report.text import printable
from testbed.scoring.run import score_run

_RESULT, _TRIALS, _LOCK = "explore.json", "trials.jsonl", ".explore.lock"


class Folder:
    def __init__(self, path: Path, subject: Subject, plan: Plan) -> None:
        self.path, self._subject, self._plan = path, subject, plan
        self.scratch = path / ".playing"
        self._before = self._read_result()
        self._salt = self._before.salt if self._before else secrets.token_hex(16)
        self._fingerprint = sealed([own_version(), fingerprint_of(plan)], self._salt)
        if self._before and self._before.fingerprint != self._fingerprint and (path / _TRIALS).exists():
            raise InputError(
                f"the scenario, its data, an option, a variable or testbed has changed since {path} began; "
                "to start anew, choose another --out"
            )

    @classmethod
    @contextmanager
    def open(cls, out: Path | None, subject: Subject, plan: Plan) -> Iterator[Self]:
        path = series_folder(out, f"{plan.name[:40]}-explore")
        if not (path / _RESULT).exists() and any(
            "explore" not in p.name or p.name[0] != "." for p in path.iterdir()
        ):
            raise InputError(f"{path} already exists, and is not an exploration; choose another --out")
        lock = FileLock(path / _LOCK)
        try:
            lock.acquire(timeout=0)
        except Timeout as error:
            raise InputError(f"another exploration is running in {path}") from error
        try:
            yield cls(path, subject, plan)
        finally:
            lock.release()
            give_to_sudo_user(path)

    def _read_result(self) -> Exploration | None:
        try:
            return Exploration.model_validate_json((self.path / _RESULT).read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError as error:
            raise InputError(
                f"{self.path / _RESULT} is damaged or from another version; choose another --out"
            ) from error

    def earlier_trials(self) -> Iterator[Played]:
        """A line that a kill cut off is dropped, and its trial played again."""
        if (path := self.path / _TRIALS).exists():
            whole = path.read_bytes().rpartition(b"\n")[0]
            os.truncate(path, len(whole) + bool(whole))
            for number, line in enumerate(whole.splitlines(), start=1):
                try:
                    yield Played.model_validate_json(line)
                except ValidationError as error:
                    raise InputError(f"line {number} of {path} is damaged; choose another --out") from error

    def add(self, played: Played, run: bytes | None) -> None:
        if run is not None:
            shutil.rmtree(evidence := self.path / "runs" / str(played.trial.number), ignore_errors=True)
            with zipfile.ZipFile(io.BytesIO(run)) as files:
                files.extractall(evidence)
        with (self.path / _TRIALS).open("a", encoding="utf-8") as file:
            file.write(played.as_line())

    def save(self, exploration: Exploration, *, is_last: bool = False) -> None:
        """Only the last writes the pages of the runs that show each failure."""
        exploration.salt, exploration.fingerprint = self._salt, self._fingerprint
        exploration.folder, files = str(self.path), RunFolder(self.path)
        if exploration.failures:
            (self.path / "failures").mkdir(exist_ok=True)
        for failure in exploration.failures:
            RunFolder(self.path / "failures").write(f"{failure.name}.yaml", self._scenario_of(failure))
        kept = {failure.name for failure in exploration.failures}
        for name in {failure.name for failure in (self._before.failures if self._before else [])} - kept:
            (self.path / "failures" / f"{Path(name).name}.yaml").unlink(missing_ok=True)  # It shrank further.
        self._keep_evidence(exploration.failures, is_last)
        files.write(_RESULT, exploration.model_dump_json(indent=1) + "\n")
        files.write("explore.html", render("explore.html", exploration))
        files.write("junit.xml", render("junit.xml.j2", exploration))
        self._before = exploration

    def _keep_evidence(self, failures: list[Failure], is_last: bool) -> None:
        shown = set()
        for failure in failures:
            run = (self.path / str(failure.report)).parent
            if is_last and (run / "manifest.json").exists():
                write_reports(score_run(RunFolder(run)))
                shown.add(run)
            else:
                failure.report = None
        if is_last and all(failure.is_shrunk for failure in failures):
            for run in set(self.path.glob("runs/*")) - shown:
                shutil.rmtree(run, ignore_errors=True)

    def _scenario_of(self, failure: Failure) -> str:
        subject, hide = self._subject, Secrets.of_plan(self._plan).hide_in_text
        scenario = subject.scenario
        with suppress(ValueError):  # On Windows, it may be on another drive.
            scenario = Path(os.path.relpath(scenario, (self.path / "failures").resolve())).as_posix()
        flags = {
            "profile": subject.profile,
            "set": [hide(text.replace("$", "$$")) for text in (*subject.settings, *steadying(self._plan))],
        }
        extends: Any = scenario.replace("$", "$$")
        if any(flags.values()):
            extends = {"file": extends} | {key: value for key, value in flags.items() if value}
        gates = [] if failure.gate == STARTS else [failure.gate]
        keys = {"extends": extends, "name": failure.name, "seed": self._plan.seed}
        keys |= trial_keys(self._plan, failure.timeline, failure.duration, gates)
        flag = " Play it with --runtime process." if subject.runtime == "process" else ""
        said = [*textwrap.wrap(printable(failure.sentence), 108), recurrence(failure) + flag]
        body = yaml.safe_dump(keys, sort_keys=False, default_flow_style=None, width=200, allow_unicode=True)
        return "".join(f"# {line}\n" for line in said) + body
