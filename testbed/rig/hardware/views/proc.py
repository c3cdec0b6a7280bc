"""A device's /proc/cpuinfo, /proc/meminfo and /proc/stat."""

import re

_TICKS = 100  # USER_HZ, on x86 and ARM alike.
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


def nearest_arm_core(cpu_part: str, flags: list[str]) -> str:
    """The model for qemu that suits a real arm64 board: its own, or one with no instruction that it lacks."""
    for name, (part, _) in _CORES.items():
        if name != ARMV7_CPU and cpu_part == f"{part:#x}":
            return name
    return "cortex-a76" if "asimddp" in flags else "cortex-a53"


def native_cpuinfo(hosts: str, cpus: list[int]) -> str:
    """The host's own, with only the site's processors, each as a whole core of one package."""
    blocks = []
    for block in hosts.strip().split("\n\n"):
        if number := re.match(r"processor\s*: (\d+)", block):
            if int(number[1]) not in cpus:
                continue
            core = cpus.index(int(number[1]))
            # Ollama and psutil count physical cores from the first four. ONNX Runtime goes by the APIC id,
            # whose lowest bit tells a core's two threads apart.
            fields = {"physical id": 0, "core id": core, "siblings": len(cpus), "cpu cores": len(cpus)}
            for name, value in (fields | {"apicid": 2 * core, "initial apicid": 2 * core}).items():
                block = re.sub(rf"(?m)^({name}\s*): \d+$", rf"\1: {value}", block)
        blocks.append(f"{block}\n\n")
    return "".join(blocks)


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


class CpuTimes:
    """/proc/stat with a line for each of the site's cores, which are busy only with the site's work."""

    def __init__(self, hosts: str, cpus: list[int], now: float) -> None:
        """`now` counts from the host's boot. The cores have been idle since."""
        self._cpus, self._then = cpus, now
        self._others = "".join(f"{line}\n" for line in hosts.splitlines() if not line.startswith("cpu"))
        self._busy, self._idle = 0.0, now  # Of each core.

    def stat(self, now: float, busy: float) -> str:
        """No count ever falls, so the text never gets shorter. `busy` is added over the cores."""
        elapsed, self._then = max(0, now - self._then), max(now, self._then)
        worked = min(elapsed, max(0, busy / len(self._cpus) - self._busy))
        self._busy += worked
        self._idle += elapsed - worked
        user, idle = int(self._busy * _TICKS), int(self._idle * _TICKS)
        rows = {"cpu ": len(self._cpus)} | {f"cpu{number}": 1 for number in self._cpus}
        lines = (f"{name} {user * cores} 0 0 {idle * cores} 0 0 0 0 0 0\n" for name, cores in rows.items())
        return "".join(lines) + self._others
