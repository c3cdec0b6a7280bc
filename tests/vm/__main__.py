"""Runs tests, or a command, in a Debian VM with netem, cgroup v2, systemd, AppArmor and Docker.

Other arguments go to pytest. The guest has no network, and its disks are thrown away. It works as root in a
copy of this checkout; `runuser -u tester -- COMMAND` acts as a member of the docker group.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.vm import disks
from tests.vm.disks import VmError

QEMU = "qemu-system-x86_64"
TOOLS = {QEMU: "qemu-system-x86", "mmdebstrap": "mmdebstrap", "mke2fs": "e2fsprogs"}
DEFAULT_TESTS = ["tests/rig/network/test_conformance.py", "tests/vm/test_host.py"]
BARE = ("-nodefaults", "-display", "none", "-no-reboot", "-nic", "none")
KVM = ("-accel", "kvm", "-cpu", "host")
# NumPy's wheels need more than qemu's default processor has; AVX is left out, as it is slow to emulate.
EMULATED = ("-accel", "tcg", "-cpu", "Nehalem")
# A nanosecond for each instruction, and idle time skipped: a slow or busy host changes no timing.
VIRTUAL_CLOCK = (*EMULATED, "-icount", "shift=0,sleep=off", "-rtc", "clock=vm", "-smp", "1")


def kvm_works(kernel):
    """/dev/kvm may exist and run nothing. With no disk, a kernel that does run soon panics and exits."""
    boot = ["-kernel", kernel, "-append", "console=ttyS0 panic=-1", "-serial", "stdio"]
    try:
        done = subprocess.run(
            [QEMU, *BARE, *KVM, *boot], stdin=subprocess.DEVNULL, capture_output=True, timeout=10
        )
    except subprocess.TimeoutExpired:
        return False
    return b"Kernel panic" in done.stdout


def processor(kernel, clock):
    """Its description, and qemu's arguments."""
    if clock != "virtual" and os.access("/dev/kvm", os.W_OK) and kvm_works(kernel):
        return "with KVM", (*KVM, "-smp", "2")
    if clock == "real":
        return "emulated", (*EMULATED, "-smp", "2")
    return "emulated, on a virtual clock", VIRTUAL_CLOCK


def boot(command, images, seconds, clock):
    if missing := [package for tool, package in TOOLS.items() if not shutil.which(tool)]:
        raise VmError(f"the VM needs these: apt-get install {' '.join(missing)}")
    system = disks.system()
    with tempfile.TemporaryDirectory(prefix="testbed-vm-") as folder:
        scratch = Path(folder)
        drives = [system / "disk", disks.libraries(), disks.checkout(scratch, command)]
        drives += [disks.images(images)] if images else []
        console, status = scratch / "console", scratch / "status"
        described, cpu = processor(system / "vmlinuz", clock)
        print(f"booting, {described}", file=sys.stderr, flush=True)
        arguments = [
            *(QEMU, *BARE, *cpu, "-m", "4G"),
            *("-kernel", system / "vmlinuz", "-initrd", system / "initrd.img", "-serial", f"file:{console}"),
            *("-append", "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off"),
            *("-device", "virtio-rng", "-device", "virtio-serial"),
            *("-chardev", "stdio,id=output", "-device", "virtserialport,chardev=output,name=output"),
            *("-chardev", f"file,id=status,path={status}"),
            *("-device", "virtserialport,chardev=status,name=status"),
        ]
        for drive in drives:
            arguments += ["-drive", f"file={drive},format=raw,if=virtio,snapshot=on"]
        silence, _ = os.pipe()  # At the end of its input, qemu would disconnect the output too.
        try:
            subprocess.run(arguments, stdin=silence, timeout=seconds, check=True)
        except subprocess.TimeoutExpired:
            raise VmError(f"the VM was still running after {seconds} s") from None
        except subprocess.CalledProcessError as error:
            raise VmError(f"qemu exited with {error.returncode}") from None
        if not status.read_text():
            raise VmError(f"the VM stopped early:\n{console.read_text(errors='replace')[-3000:]}")
        return int(status.read_text())


def main():
    parser = argparse.ArgumentParser("python -m tests.vm", description=__doc__, allow_abbrev=False)
    parser.add_argument("--run", metavar="COMMAND", help="a shell command, in place of pytest")
    parser.add_argument("--image", action="append", default=[], help="a local image to load as well")
    parser.add_argument("--no-images", action="store_true", help="load none, not even testbed-base")
    parser.add_argument("--clock", choices=["real", "virtual"], help="default: real with KVM, else virtual")
    parser.add_argument("--seconds", type=int, default=3600, help="stop the VM after this long")
    options, tests = parser.parse_known_args()
    if options.run and tests:
        parser.error("put quotes around the command after --run")
    command = options.run or shlex.join(["pytest", "-p", "no:cacheprovider", *(tests or DEFAULT_TESTS)])
    try:
        return boot(
            command,
            [] if options.no_images else ["testbed-base:latest", *options.image],
            options.seconds,
            options.clock,
        )
    except VmError as error:
        print(error, file=sys.stderr)
        return 4
    except KeyboardInterrupt:
        return 130


sys.exit(main())
