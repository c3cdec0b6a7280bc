"""The speed of the host that runs the services: measured once, and kept.

`elsewhere` says that this is the host of a remote engine.
"""

import hashlib
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from testbed.controller.placement import Mode, engine, python_command
from testbed.errors import RigError
from testbed.rig.hardware import measure
from testbed.rig.hardware.pacing import probes
from testbed.rig.owner import new_run_id
from testbed.spec.board import Ratios, scaling_of
from testbed.spec.hardware import Calibration, Speed

_DEADLINE = 180
_SHELF_LIFE = 30 * 24 * 3600
# For a `speed` that leaves them out: about what the presets with no special instructions have.
_USUAL_INT8_GAIN, _USUAL_SCALING = 1.25, 2.1
_READING_OVER_COPYING = 1.5  # On a Pi 4.


class HostSpeed(BaseModel):
    cpu: str
    cpu_part: str = ""  # ARM's number for the core.
    arch: str
    cores: int
    memory: int
    mips: float = Field(gt=0)
    gflops: float = Field(gt=0)
    bandwidth: float = Field(gt=0)
    copying: float = Field(gt=0)
    widths: dict[str, float] = {}
    flags: list[str] = []
    probe: float = Field(gt=0)
    product_probe: float = Field(gt=0)

    def against(self, speed: Speed, application: str = "other") -> Calibration:
        general = _factor(self.mips / speed.mips)
        inference = speed.gflops and _factor(self.gflops / speed.gflops)
        gflops, bandwidth = speed.gflops or self.gflops / general, speed.bandwidth
        copying = self.copying * _READING_OVER_COPYING / bandwidth if bandwidth else self.gflops / gflops
        ratios = Ratios(
            general=general,
            inference=inference or general,
            copying=_factor(copying),
            widths=self.widths,
            int8=_factor(speed.gops_int8 / gflops if speed.gops_int8 else _USUAL_INT8_GAIN),
            fp16=_factor((speed.gflops_fp16 or gflops) / gflops),
            scaling=speed.scaling or (scaling_of(gflops, bandwidth) if bandwidth else _USUAL_SCALING),
            application=application,
        )
        return Calibration(
            general=general,
            inference=inference,
            probe=self.probe,
            product_probe=self.product_probe,
            ratios=dict(ratios),
        )


def _factor(ratio: float) -> float:
    return float(f"{ratio:.3g}")


def cache_path(elsewhere: bool = False) -> Path:
    """Named for the machine and the method, since a home folder may be shared and a method may change."""
    machine = f"{platform.node()} {measure.cpu_name()} {os.cpu_count()} {sys.version}"
    if elsewhere:
        machine = " ".join(str(engine().info[fact]) for fact in ("ID", "Name", "NCPU", "KernelVersion"))
    method = Path(measure.__file__).read_bytes() + Path(probes.__file__).read_bytes()
    key = hashlib.sha256(machine.encode() + method).hexdigest()[:12]
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "testbed", f"speed-{key}.json")


def measure_host(elsewhere: bool = False) -> HostSpeed:
    python = python_command(Mode.IMAGE if elsewhere else Mode.PROCESS, new_run_id())
    try:
        done = subprocess.run(
            [*python, "-m", measure.__name__], input="", capture_output=True, text=True, timeout=_DEADLINE
        )
    except subprocess.TimeoutExpired as error:
        raise RigError(f"measuring this host took over {_DEADLINE} s; try again when it is idle") from error
    if done.returncode != 0:
        raise RigError(f"this host could not be measured: {''.join(done.stderr.splitlines()[-1:])}")
    return HostSpeed.model_validate_json(done.stdout)


def calibrate_host(say: Callable[[str], None], elsewhere: bool = False) -> HostSpeed:
    """Measures it afresh, and keeps the figures for later runs."""
    say(f"Measuring the speed of {engine().info['Name'] if elsewhere else 'this host'}")
    host, path = measure_host(elsewhere), cache_path(elsewhere)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            file.write(host.model_dump_json())
        os.replace(file.name, path)  # A run that starts meanwhile never sees half of it.
    except OSError as error:
        say(f"Cannot keep the figures in {path.parent} ({error.strerror}), so each run will measure again")
    return host


def host_speed(say: Callable[[str], None], elsewhere: bool = False) -> HostSpeed:
    path = cache_path(elsewhere)
    with suppress(OSError, ValidationError):
        if time.time() - path.stat().st_mtime < _SHELF_LIFE:
            return HostSpeed.model_validate_json(path.read_bytes())
    return calibrate_host(say, elsewhere)
