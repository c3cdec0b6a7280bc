"""The files through which a service sees its device, to be mounted over the host's."""

import re
from pathlib import Path

_BASE_FEATURES = "fp asimd evtstrm crc32 cpuid"
_CORES = {  # The part number, and the features that the kernel lists.
    "cortex-a53": (0xD03, _BASE_FEATURES),
    "cortex-a57": (0xD07, "fp asimd evtstrm aes pmull sha1 sha2 crc32 cpuid"),
    "cortex-a72": (0xD08, _BASE_FEATURES),
    "cortex-a76": (
        0xD0B,
        "fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp",
    ),
}
DEFAULT_CPU = "cortex-a72"
# qemu's 32-bit emulator has none of those cores. This one has all that an armv7 build may ask for.
ARMV7_CPU = "cortex-a7"
_CORES[ARMV7_CPU] = (0xC07, "half thumb fastmult vfp edsp neon vfpv3 tls vfpv4 idiva idivt vfpd32 lpae")


def arm_cpuinfo(cpu: str, cpus: list[int]) -> str:
    part, features = _CORES[cpu]
    version = 7 if cpu == ARMV7_CPU else 8
    return "".join(
        f"processor\t: {number}\nBogoMIPS\t: 108.00\nFeatures\t: {features}\nCPU implementer\t: 0x41\n"
        f"CPU architecture: {version}\nCPU variant\t: 0x0\nCPU part\t: {part:#x}\nCPU revision\t: 3\n\n"
        for number in cpus
    )


def nearest_arm_core(cpuinfo: str) -> str:
    """The model for qemu that suits a real arm64 board: its own, or one with no instruction that it lacks."""
    for name, (part, _) in _CORES.items():
        if name != ARMV7_CPU and re.search(rf"CPU part\s*: {part:#x}\b", cpuinfo):
            return name
    return "cortex-a76" if "asimddp" in cpuinfo else "cortex-a53"


def native_cpuinfo(hosts: str, cpus: list[int]) -> str:
    """The host's own, without the processors that the site does not have."""

    def is_kept(block: str) -> bool:
        number = re.match(r"processor\s*: (\d+)", block)
        return number is None or int(number[1]) in cpus

    kept = "".join(f"{block}\n\n" for block in hosts.strip().split("\n\n") if is_kept(block))
    # llama.cpp and psutil count physical cores from these.
    return re.sub(r"(?m)^(siblings|cpu cores)(\s*): \d+$", rf"\1\2: {len(cpus)}", kept)


def meminfo(hosts: str, total: int, taken: int = 0, cached: int = 0) -> str:
    """The host's lines with the device's sizes. Its length never changes, so it can be rewritten in place."""
    available = max(0, total - taken)
    cached = min(cached, available)
    sizes = {"MemTotal": total, "MemFree": available - cached, "MemAvailable": available, "Cached": cached}
    sizes |= {"Inactive": cached, "Inactive(file)": cached, "CommitLimit": total, "Committed_AS": taken}
    sizes |= dict.fromkeys(("Active", "Active(anon)", "AnonPages"), total - available)
    lines = []
    for line in hosts.splitlines():
        name = line.partition(":")[0]
        is_amount = line.endswith(" kB") and name not in ("Hugepagesize", "VmallocTotal")
        lines.append(f"{name + ':':16}{sizes.get(name, 0) // 1024:12} kB" if is_amount else line)
    return "\n".join(lines) + "\n"


def write_views(folder: Path, contents: dict[str, str]) -> dict[str, Path]:
    """Writes each file's stand-in, and returns them by the path that each is to cover."""
    folder.mkdir(exist_ok=True)
    views = {target: folder / target.strip("/").replace("/", "-") for target in contents}
    for target, path in views.items():
        path.write_text(contents[target])
        path.chmod(0o644)
    return views
