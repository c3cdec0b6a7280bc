"""Plays a sweep's runs on Dask workers, and brings their folders back."""

import io
import shutil
import socket
import tempfile
import time
import zipfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from testbed.errors import InputError, RigError
from testbed.experiments.sweep.task import Task
from testbed.experiments.sweep.task_process import play_in_child

LONGEST_WITHOUT_WORKERS = 120
_CONNECT_DEADLINE = 15


def play_on_worker(task_json: str, their_version: str) -> bytes:
    """The run folder, zipped."""
    from distributed import get_worker

    worker, where = get_worker(), f"on the worker at {socket.gethostname()}"
    key = worker.get_current_task()
    if version("lowres-testbed") != their_version:
        raise RigError(f"{where}: testbed is {version('lowres-testbed')}, and the sweep's is {their_version}")

    def is_abandoned() -> bool:
        """Dask cannot end a thread. It only marks the task, once no client wants it."""
        state = worker.state.tasks.get(key)
        return state is None or state.state == "cancelled" or worker.status.name in ("closing", "closed")

    with tempfile.TemporaryDirectory(prefix="testbed-sweep-") as scratch:
        out = Path(scratch, "run")
        try:
            play_in_child(Task.model_validate_json(task_json), out, is_abandoned)
        except (InputError, RigError) as error:
            raise type(error)(f"{where}: {error}") from None
        if is_abandoned():
            raise RigError(f"{where}: the run was stopped")
        return Path(shutil.make_archive(str(out), "zip", out)).read_bytes()


class Cluster:
    """Offers each host one run at a time. Dask plays a lost worker's run again on another."""

    def __init__(self, address: str, say: Callable[[str], None]) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError("--scheduler needs Dask: pip install 'lowres-testbed[dask]'") from error
        try:
            self._client = Client(address, timeout=_CONNECT_DEADLINE, set_as_default=False)
        except (ValueError, TypeError) as error:
            raise InputError(f"--scheduler {address}: write it as tcp://HOST:PORT ({error})") from error
        except (OSError, RuntimeError) as error:
            raise RigError(f"no Dask scheduler answers at {address}") from error
        self._address, self._say = address, say
        self._running: dict[Path, Any] = {}
        self._hosts: dict[str, list[str]] = {}
        self._offered: dict[Path, str] = {}
        self._last_had_workers = time.monotonic()
        self._look()

    def _look(self) -> None:
        from distributed.comm import get_address_host

        try:
            workers, playing = self._client.nthreads(), self._client.processing()
        except Exception as error:  # Dask has many ways to say that the connection is gone.
            raise RigError(f"lost the Dask scheduler at {self._address}") from error
        before = sum(map(len, self._hosts.values()))
        self._hosts = {}
        for worker in workers:
            self._hosts.setdefault(host := get_address_host(worker), []).append(worker)
            self._offered |= {
                out: host for out, f in self._running.items() if f.key in playing.get(worker, ())
            }
        if len(workers) != before:
            self._say(f"Dask has {len(workers)} worker(s) on {len(self._hosts)} host(s)")
        if workers:
            self._last_had_workers = time.monotonic()
        elif time.monotonic() - self._last_had_workers > LONGEST_WITHOUT_WORKERS:
            raise RigError(f"the Dask scheduler has had no worker for {LONGEST_WITHOUT_WORKERS} s")

    def _free_hosts(self) -> list[str]:
        return [host for host in self._hosts if host not in self._offered.values()]

    def has_room(self) -> bool:
        return len(self._running) < len(self._hosts) and bool(self._free_hosts())

    def start(self, task: Task, out: Path) -> None:
        host = self._offered[out] = self._free_hosts()[0]
        self._running[out] = self._client.submit(
            play_on_worker,
            task.model_dump_json(),
            version("lowres-testbed"),
            workers=self._hosts[host],
            allow_other_workers=True,
            pure=False,
            retries=1,
        )

    def finished(self, stop: Callable[[], None]) -> list[Path]:
        time.sleep(0.25)
        self._look()
        for out, future in self._running.items():
            if future.done() and self._fetch(future, out):
                del self._running[out], self._offered[out]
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
        self._client.close(timeout=_CONNECT_DEADLINE)
