"""The connection to a Dask scheduler, for sweeps and explorations."""

import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from testbed.errors import InputError, RigError

LONGEST_WITHOUT_WORKERS = 120
_CONNECT_DEADLINE = 15


def own_version() -> str:
    return version("lowres-testbed")


def require_version(theirs: str) -> None:
    if own_version() != theirs:
        raise RigError(f"testbed is {own_version()}, and the command's is {theirs}")


class DaskClient:
    def __init__(self, address: str, say: Callable[[str], None]) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError("--scheduler needs Dask: pip install 'lowres-testbed[dask]'") from error
        try:
            self.client = Client(address, timeout=_CONNECT_DEADLINE, set_as_default=False)
        except (ValueError, TypeError) as error:
            raise InputError(f"--scheduler {address}: write it as tcp://HOST:PORT ({error})") from error
        except (OSError, RuntimeError) as error:
            raise RigError(f"no Dask scheduler answers at {address}") from error
        self._address, self._say = address, say
        self._count, self._last_had_workers = 0, time.monotonic()

    def _asked(self, ask: Callable[[], Any]) -> Any:
        try:
            return ask()
        except Exception as error:  # Dask has many ways to say that the connection is gone.
            raise RigError(f"lost the Dask scheduler at {self._address}") from error

    def workers(self) -> dict[str, str]:
        """The host of each, by its address."""
        from distributed.comm import get_address_host

        hosts = {worker: get_address_host(worker) for worker in self._asked(self.client.nthreads)}
        if len(hosts) != self._count:
            self._count = len(hosts)
            self._say(f"Dask has {len(hosts)} worker(s) on {len(set(hosts.values()))} host(s)")
        if hosts:
            self._last_had_workers = time.monotonic()
        elif time.monotonic() - self._last_had_workers > LONGEST_WITHOUT_WORKERS:
            raise RigError(f"the Dask scheduler has had no worker for {LONGEST_WITHOUT_WORKERS} s")
        return hosts

    def tasks(self) -> dict[str, list[str]]:
        """The keys of those that each worker has."""
        found: dict[str, list[str]] = self._asked(self.client.processing)
        return found

    def submit(self, work: Callable[..., Any], *arguments: object, **options: object) -> Any:
        return self._asked(lambda: self.client.submit(work, *arguments, pure=False, **options))

    def close(self) -> None:
        self.client.close(timeout=_CONNECT_DEADLINE)
