"""Runs ARM containers under qemu, by a binfmt_misc entry that lasts as long as the rig."""

import platform
import shutil
import struct
import subprocess
from pathlib import Path

from testbed.errors import RigError
from testbed.rig import elf
from testbed.rig.tiny_programs import tiny_program
from testbed.syscalls import mount

BINFMT = Path("/proc/sys/fs/binfmt_misc")
INSTALL_HINT = "install qemu-user-static (`apt-get install qemu-user-static`)"
_MACHINES = {"arm64": ("aarch64", 2), "armv7": ("arm", 1)}  # qemu's name, and the ELF class.
# The ELF header up to its machine, whatever the OS ABI, for executables and shared objects alike.
_MASK = b"\xff" * 7 + b"\0" + b"\xff" * 8 + b"\xfe\xff\xff\xff"


def find_qemu(arch: str) -> str | None:
    return shutil.which(f"qemu-{_MACHINES[arch][0]}-static")


def _magic(arch: str) -> bytes:
    return (
        b"\x7fELF" + bytes([_MACHINES[arch][1], 1, 1]) + bytes(9) + struct.pack("<HH", 2, elf.MACHINES[arch])
    )


def pattern(arch: str, *, only_marked: bool) -> tuple[bytes, bytes]:
    """The first bytes of the programs that qemu is to run, and the mask of those that count."""
    if not only_marked:
        return _magic(arch), _MASK
    magic, mask = (data.ljust(elf.MARK_AT, b"\0") for data in (_magic(arch), _MASK))
    return magic + elf.MARK, mask + b"\xff" * len(elf.MARK)


def _host_has_entry(arch: str) -> bool:
    """Another rig's entry does not count, since it goes when that rig ends."""
    for entry in BINFMT.iterdir():
        if entry.name not in ("register", "status") and not entry.name.startswith("testbed_"):
            lines = entry.read_text().splitlines()
            # Only with flag F does the emulator work inside a container that lacks it.
            fixed = any(line.startswith("flags:") and "F" in line for line in lines)
            if lines[0] == "enabled" and fixed and f"magic {_magic(arch).hex()}" in lines:
                return True
    return False


def enable_emulation(arch: str, tag: str, scratch: Path) -> None:
    if not (BINFMT / "register").exists():
        try:
            mount("binfmt_misc", str(BINFMT), "binfmt_misc")
        except OSError as error:
            raise RigError(f"cannot mount binfmt_misc, which runs ARM programs: {error.strerror}") from error
    # An entry for all of an arm64 host's programs would take over the host, and qemu itself.
    is_hosts = arch == "arm64" and platform.machine() == "aarch64"
    if is_hosts or not _host_has_entry(arch):
        qemu = find_qemu(arch)
        if qemu is None:
            lack = "keep programs to a board's instructions" if is_hosts else f"run {arch} programs"
            raise RigError(f"this host cannot {lack}: {INSTALL_HINT}")
        magic, mask = ("".join(f"\\x{b:02x}" for b in data) for data in pattern(arch, only_marked=is_hosts))
        (BINFMT / "register").write_text(f":{tag}_{arch}:M::{magic}:{mask}:{qemu}:F")
    proof = scratch / f"exit-{arch}"
    program = tiny_program(arch, "exit")
    proof.write_bytes(elf.marked(program) if is_hosts else program)
    proof.chmod(0o755)
    try:
        subprocess.run([proof], check=True, timeout=30, capture_output=True)
    except (OSError, subprocess.SubprocessError) as error:
        raise RigError(f"a test program for {arch} did not run under qemu: {error}") from error
