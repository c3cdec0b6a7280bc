"""The files through which a service sees its device, to be mounted over the host's."""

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


def arm_cpuinfo(cpu: str, cpus: list[int]) -> str:
    part, features = _CORES[cpu]
    return "".join(
        f"processor\t: {number}\nBogoMIPS\t: 108.00\nFeatures\t: {features}\nCPU implementer\t: 0x41\n"
        f"CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: {part:#x}\nCPU revision\t: 3\n\n"
        for number in cpus
    )


def write_views(folder: Path, contents: dict[str, str]) -> dict[str, Path]:
    """Writes each file's stand-in, and returns them by the path that each is to cover."""
    folder.mkdir(exist_ok=True)
    views = {target: folder / target.strip("/").replace("/", "-") for target in contents}
    for target, path in views.items():
        path.write_text(contents[target])
        path.chmod(0o644)
    return views
