"""The machine that was measured, as a preset for scenarios that run elsewhere."""

from datetime import date
from pathlib import Path

from testbed.controller.calibration import HostSpeed
from testbed.rig.hardware.views.proc import nearest_arm_core
from testbed.spec.hardware import Hardware, Speed
from testbed.spec.profile import Profile, Source

_ARCHES = {"x86_64": "amd64", "AMD64": "amd64", "aarch64": "arm64", "arm64": "arm64", "armv7l": "armv7"}


def preset_of(host: HostSpeed, name: str) -> Profile:
    arch, cpuinfo = _ARCHES.get(host.arch), Path("/proc/cpuinfo")
    hardware = Hardware.model_validate(
        {
            "preset": name,
            "label": f"{name} ({host.cpu})",
            "memory": host.memory,
            "cores": host.cores,
            "arch": arch,
            "cpu": nearest_arm_core(cpuinfo.read_text()) if arch == "arm64" and cpuinfo.exists() else None,
            "speed": Speed(mips=host.mips, gflops=host.gflops),
        }
    )
    source = Source(subject=hardware.label, source=f"measured by `testbed calibrate` on {date.today()}")
    return Profile(hardware=hardware, sources=[source])
