"""The holder is written in machine code for three processors. qemu shows which system calls each makes."""

import re
import select
import shutil
import subprocess

import pytest

from testbed.rig.tiny_programs import tiny_program

EMULATORS = {"amd64": "qemu-x86_64-static", "arm64": "qemu-aarch64-static", "armv7": "qemu-arm-static"}


def calls_until_it_sleeps(process):
    trace = ""
    while not re.search(r"pause|ppoll", trace):
        assert select.select([process.stderr], [], [], 30)[0], trace
        more = process.stderr.read1().decode()
        assert more, trace
        trace += more
    return re.findall(r"(?m)^\d+ (read|unshare\(\w+\)|pause|ppoll)", trace)


@pytest.mark.parametrize("arch", EMULATORS)
def test_a_holder_moves_once_for_each_byte_and_then_sleeps(arch, tmp_path):
    if not shutil.which(EMULATORS[arch]):
        pytest.skip("qemu-user-static is not installed")
    program, orders = tmp_path / "hold", tmp_path / "orders"
    program.write_bytes(tiny_program(arch, "hold"))
    program.chmod(0o755)
    orders.write_text("\n\n")
    command = [EMULATORS[arch], "-strace", program]
    with orders.open() as stdin, subprocess.Popen(command, stdin=stdin, stderr=subprocess.PIPE) as process:
        try:
            calls = calls_until_it_sleeps(process)
        finally:
            process.kill()
    assert calls[:-1] == ["read", "unshare(CLONE_NEWNET)"] * 2 + ["read"]
