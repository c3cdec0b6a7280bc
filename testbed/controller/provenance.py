"""What the manifest says of the inputs, the software and the host."""

import hashlib
import json
import os
import platform
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import psutil

from testbed.workload.datasets.folders import files_under
from testbed.workload.perturb.cache import digest

_PACKAGES = ("lowres-testbed", "locust", "docker", "pyroute2", "pydantic", "numpy")
_EXTRAS = ("jiwer", "sacrebleu", "soundfile", "pillow")


def input_hashes(paths: Iterable[str]) -> dict[str, str]:
    return {path: _hash(Path(path)) for path in dict.fromkeys(paths)}


def _hash(path: Path) -> str:
    """A folder's follows its files and their names within it, so a copy elsewhere has the same."""
    if not path.is_dir():
        return digest(path)
    contents = [
        (file.relative_to(path).as_posix(), digest(file)) for file in files_under(path) if file.is_file()
    ]
    return hashlib.sha256(json.dumps(contents).encode()).hexdigest()


def versions(engine: dict[str, Any] | None) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES + _EXTRAS:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found | ({"docker-engine": engine["ServerVersion"]} if engine else {})


def host_facts(engine: dict[str, Any] | None) -> dict[str, str | int | float]:
    """Of the machine that runs the services, which is the engine's if there is one."""
    facts: dict[str, str | int | float] = {
        "kernel": platform.release(),
        "arch": platform.machine(),
        "cores": os.cpu_count() or 1,
        "memory": psutil.virtual_memory().total,
    }
    if engine is None or engine["Name"] == platform.node():
        with suppress(OSError):
            lines = Path("/proc/cpuinfo").read_text().splitlines()
            models = [
                line.partition(":")[2].strip() for line in lines if line.startswith(("model name", "Model"))
            ]
            facts["cpu"] = models[-1] if models else platform.machine()
    if engine is not None:
        keys = {"kernel": "KernelVersion", "arch": "Architecture", "cores": "NCPU", "memory": "MemTotal"}
        keys |= {"os": "OperatingSystem", "cgroup_version": "CgroupVersion", "cgroup_driver": "CgroupDriver"}
        facts |= {name: engine[key] for name, key in keys.items() if key in engine}
    return facts
