"""One site's wall clock: a folder with the shim, and the lag that every process which loads it reads."""

import os
import shutil
import struct
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

CLOCK_IN_A_CONTAINER = "/.testbed-clock"
LAG_FILE = "testbed-clock-lag"
_SHIMS = {arch: Path(__file__).with_name(f"shim_{arch}.so") for arch in ("amd64", "arm64")}


class SiteClock:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lags: list[int] = []
        self._setting = threading.Lock()
        folder.mkdir()
        for shim in _SHIMS.values():
            shutil.copyfile(shim, folder / shim.name)
        (folder / LAG_FILE).write_bytes(bytes(8))
        for path in (folder, *folder.iterdir()):  # Whatever the umask, and whoever a service runs as.
            path.chmod(0o755)

    def variables(self, arch: str, seen_at: str, environment: Mapping[str, str]) -> dict[str, str]:
        """`environment` is what the service would otherwise have. What that preloads stays first."""
        if arch not in _SHIMS:
            return {}
        libraries = filter(None, [environment.get("LD_PRELOAD"), f"{seen_at}/{_SHIMS[arch].name}"])
        return {"LD_PRELOAD": ":".join(libraries), "TESTBED_CLOCK": f"{seen_at}/{LAG_FILE}"}

    @contextmanager
    def set_back(self, seconds: int) -> Iterator[None]:
        """Where these overlap, the furthest holds."""
        with self._setting:
            self._lags.append(seconds)
            self._write()
        yield
        with self._setting:
            self._lags.remove(seconds)
            self._write()

    def _write(self) -> None:
        with open(self.folder / LAG_FILE, "r+b") as file:  # In place, since the services have it mapped.
            os.pwrite(file.fileno(), struct.pack("q", max(self._lags, default=0)), 0)
