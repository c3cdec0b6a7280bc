"""Boots the VM, whose disks are thrown away."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.vm import disks
from tests.vm.disks import VmError

QEMU = "qemu-system-x86_64"
TOOLS = {QEMU: "qemu-system-x86", "mmdebstrap": "mmdebstrap", "mke2fs": "e2fsprogs", "ssh": "openssh-client"}
BARE = ("-nodefaults", "-display", "none", "-no-reboot", "-nic", "none")
KVM = ("-accel", "kvm", "-cpu", "host")
# NumPy's wheels need more than qemu's default processor has; AVX is left out, as it is slow to emulate.
EMULATED = ("-accel", "tcg", "-cpu", "Nehalem")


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


def processor(kernel, clock, *, is_alone):
    """Its description, and qemu's arguments."""
    if clock != "virtual" and os.access("/dev/kvm", os.W_OK) and kvm_works(kernel):
        return "with KVM", (*KVM, "-smp", "2")
    if clock == "real":
        return "emulated", (*EMULATED, "-smp", "2")
    # A nanosecond for each instruction, so a slow or busy host changes no timing. Idle time is skipped,
    # unless the guest may be waiting for someone outside.
    counting = ("-icount", f"shift=0,sleep={'off' if is_alone else 'on'}", "-rtc", "clock=vm")
    return "emulated, on a virtual clock", (*EMULATED, *counting, "-smp", "1")


class Guest:
    def __init__(self, qemu, scratch):
        self.qemu, self._scratch = qemu, scratch

    def wait(self, seconds):
        """The command's exit code."""
        try:
            if code := self.qemu.wait(seconds):
                raise VmError(f"qemu exited with {code}")
        except subprocess.TimeoutExpired:
            raise VmError(f"the VM was still running after {seconds} s") from None
        if not (status := (self._scratch / "status").read_text()):
            console = (self._scratch / "console").read_text(errors="replace")
            raise VmError(f"the VM stopped early:\n{console[-3000:]}")
        return int(status)


def require_tools():
    if missing := [package for tool, package in TOOLS.items() if not shutil.which(tool)]:
        raise VmError(f"the VM needs these: apt-get install {' '.join(missing)}")


@contextmanager
def booted(command, images, clock, *, folders=(), ssh_port=None):
    """`folders` appear in /work. All the network that it has is `ssh_port`, on this host's loopback."""
    system = disks.system()
    with tempfile.TemporaryDirectory(prefix="testbed-vm-") as folder:
        scratch = Path(folder)
        drives = [system / "disk", disks.libraries(), disks.checkout(scratch, command, folders)]
        drives += [disks.images(images)] if images else []
        described, cpu = processor(system / "vmlinuz", clock, is_alone=ssh_port is None)
        print(f"booting, {described}", file=sys.stderr, flush=True)
        arguments = [
            *(QEMU, *BARE, *cpu, "-m", "4G"),
            *("-kernel", system / "vmlinuz", "-initrd", system / "initrd.img"),
            *("-append", "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off net.ifnames=0"),
            *("-serial", f"file:{scratch / 'console'}", "-device", "virtio-rng", "-device", "virtio-serial"),
            *("-chardev", "stdio,id=output", "-device", "virtserialport,chardev=output,name=output"),
            *("-chardev", f"file,id=status,path={scratch / 'status'}"),
            *("-device", "virtserialport,chardev=status,name=status"),
        ]
        for drive in drives:
            arguments += ["-drive", f"file={drive},format=raw,if=virtio,snapshot=on"]
        if ssh_port is not None:
            arguments += ["-netdev", f"user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{ssh_port}-:22"]
            arguments += ["-device", "virtio-net,netdev=net,romfile="]
        # Its input stays open: at the end of it, qemu would disconnect the output too.
        with subprocess.Popen(arguments, stdin=subprocess.PIPE) as qemu:
            try:
                yield Guest(qemu, scratch)
            finally:
                qemu.kill()
