"""Runs ARM containers under qemu, by a binfmt_misc entry that lasts as long as the rig."""

import shutil
import struct
import subprocess
from pathlib import Path

from testbed.errors import RigError
from testbed.rig.tiny_programs import tiny_program
from testbed.syscalls import mount

BINFMT = Path("/proc/sys/fs/binfmt_misc")
INSTALL_HINT = "install qemu-user-static (`apt-get install qemu-user-static`)"
_MACHINES = {"arm64": ("aarch64", 2, 183), "armv7": ("arm", 1, 40)}  # qemu's name, ELF class, ELF machine.
# The ELF header up to its machine, whatever the OS ABI, for executables and shared objects alike.
_MASK = b"\xff" * 7 + b"\0" + b"\xff" * 8 + b"\xfe\xff\xff\xff"


def find_qemu(arch: str) -> str | None:
    return shutil.which(f"qemu-{_MACHINES[arch][0]}-static")


def _magic(arch: str) -> bytes:
    _, elf_class, machine = _MACHINES[arch]
    return b"\x7fELF" + bytes([elf_class, 1, 1]) + bytes(9) + struct.pack("<HH", 2, machine)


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
    if not _host_has_entry(arch):
        qemu = find_qemu(arch)
        if qemu is None:
            raise RigError(f"this host cannot run {arch} programs: {INSTALL_HINT}")
        magic, mask = ("".join(f"\\x{byte:02x}" for byte in data) for data in (_magic(arch), _MASK))
        (BINFMT / "register").write_text(f":{tag}_{arch}:M::{magic}:{mask}:{qemu}:F")
    proof = scratch / f"exit-{arch}"
    proof.write_bytes(tiny_program(arch, "exit"))
    proof.chmod(0o755)
    try:
        subprocess.run([proof], check=True, timeout=30, capture_output=True)
    except (OSError, subprocess.SubprocessError) as error:
        raise RigError(f"a test program for {arch} did not run under qemu: {error}") from error
