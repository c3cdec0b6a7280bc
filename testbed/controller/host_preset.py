"""The machine that was measured, as a preset for scenarios that run elsewhere."""

from datetime import date

from testbed.controller.calibration import HostSpeed
from testbed.rig.hardware.views.proc import nearest_arm_core
from testbed.spec.board import scaling_of
from testbed.spec.hardware import Hardware, Speed
from testbed.spec.profile import Profile, Source

_ARCHES = {"x86_64": "amd64", "AMD64": "amd64", "aarch64": "arm64", "arm64": "arm64", "armv7l": "armv7"}
# numpy cannot compute in these precisions. So a core gets the gain of the presets that have its instructions.
_FP16_GAINS = {"asimdhp": 2.0}
_INT8_GAINS = {
    "asimddp": 2.2,
    "avx_vnni": 1.5,
    "avx512_vnni": 1.5,
    "avx2": 1.25,
    "asimd": 1.25,
    "sse4_2": 0.73,
}


def _speed_of(host: HostSpeed) -> Speed:
    def rate(gains: dict[str, float]) -> float | None:
        return next(
            (round(host.gflops * gain, 2) for flag, gain in gains.items() if flag in host.flags), None
        )

    return Speed(
        mips=host.mips,
        gflops=host.gflops,
        gflops_fp16=rate(_FP16_GAINS),
        gops_int8=rate(_INT8_GAINS),
        bandwidth=host.bandwidth,
        scaling=scaling_of(host.gflops, host.bandwidth),
    )


def preset_of(host: HostSpeed, name: str) -> Profile:
    arch = _ARCHES.get(host.arch)
    hardware = Hardware.model_validate(
        {
            "preset": name,
            "label": f"{name} ({host.cpu})",
            "memory": host.memory,
            "cores": host.cores,
            "arch": arch,
            "cpu": nearest_arm_core(host.cpu_part, host.flags) if arch == "arm64" and host.flags else None,
            "speed": _speed_of(host),
        }
    )
    source = Source(subject=hardware.label, source=f"measured by `testbed calibrate` on {date.today()}")
    return Profile(hardware=hardware, sources=[source])
