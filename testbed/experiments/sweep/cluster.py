"""Plays a sweep's runs on Dask workers, and brings their folders back."""

import io
import secrets
import shutil
import socket
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from testbed.errors import InputError, RigError
from testbed.experiments.dask_client import DaskClient, own_version, require_version
from testbed.experiments.sweep.company import Company
from testbed.experiments.sweep.task import Task

_OFFERED = 8  # To one host, which starts each when it has room.


@cache
def _company(party: str | None, jobs: int | None) -> Company:
    return Company(jobs)


def play_on_worker(task_json: str, their_version: str, jobs: int | None) -> bytes:
    """The run folder, zipped."""
    from distributed import get_worker, secede

    worker, where = get_worker(), f"on the worker at {socket.gethostname()}"
    key = worker.get_current_task()
    secede()  # It only waits, so the worker may take more.

    def is_abandoned() -> bool:
        """Dask cannot end a thread. It only marks the task, once no client wants it."""
        state = worker.state.tasks.get(key)
        return state is None or state.state == "cancelled" or worker.status.name in ("closing", "closed")

    with tempfile.TemporaryDirectory(prefix="testbed-sweep-") as scratch:
        out = Path(scratch, "run")
        try:
            require_version(their_version)
            task = Task.model_validate_json(task_json)
            _company(task.party, jobs).play_when_there_is_room(task, out, is_abandoned)
        except (InputError, RigError) as error:
            raise type(error)(f"{where}: {error}") from None
        if is_abandoned():
            raise RigError(f"{where}: the run was stopped")
        return Path(shutil.make_archive(str(out), "zip", out)).read_bytes()


class Cluster:
    """Offers each host one run, and then several. Dask plays a lost worker's run again on another."""

    def __init__(self, address: str, jobs: int | None, say: Callable[[str], None]) -> None:
        self._dask, self._jobs, self._party = DaskClient(address, say), jobs, secrets.token_hex(4)
        self._running: dict[Path, Any] = {}
        self._hosts: dict[str, list[str]] = {}
        self._offered: dict[Path, str] = {}
        self._proven: set[str] = set()  # The hosts that have played one.
        self._look()

    def _look(self) -> None:
        tasks, self._hosts = self._dask.tasks(), {}
        for worker, host in self._dask.workers().items():
            self._hosts.setdefault(host, []).append(worker)
            self._offered |= {out: host for out, f in self._running.items() if f.key in tasks.get(worker, ())}

    def _most_on(self, host: str) -> int:
        return (self._jobs or _OFFERED) if host in self._proven else 1

    def _free_hosts(self) -> list[str]:
        offered = Counter(self._offered.values())
        return sorted((h for h in self._hosts if offered[h] < self._most_on(h)), key=lambda h: offered[h])

    def has_room(self) -> bool:
        return len(self._running) < sum(map(self._most_on, self._hosts)) and bool(self._free_hosts())

    def start(self, task: Task, out: Path) -> None:
        host = self._offered[out] = self._free_hosts()[0]
        shared = task.model_copy(update={"party": self._party if self._most_on(host) > 1 else None})
        self._running[out] = self._dask.submit(
            play_on_worker,
            shared.model_dump_json(),
            own_version(),
            self._jobs,
            workers=self._hosts[host][:1],  # Which then knows of all that the host plays.
            allow_other_workers=True,
            retries=1,
        )

    def finished(self, stop: Callable[[], None]) -> list[Path]:
        time.sleep(0.25)
        self._look()
        for out, future in self._running.items():
            if future.done() and self._fetch(future, out):
                del self._running[out]
                self._proven.add(self._offered.pop(out))
                return [out]
        return []

    def _fetch(self, future: Any, out: Path) -> bool:
        try:
            archive = future.result(timeout=5)
        except TimeoutError:  # Its worker was lost after it ended, so it is being played again.
            return False
        except (InputError, RigError):
            raise
        except Exception as error:
            raise RigError(f"Dask could not play {out.name}: {type(error).__name__}: {error}") from error
        with zipfile.ZipFile(io.BytesIO(archive)) as files:
            files.extractall(out)
        return True

    def close(self) -> None:
        self._running.clear()
        self._dask.close()
