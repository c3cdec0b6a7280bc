"""Runs tests, or a command, in a Debian VM with netem, cgroup v2, systemd, AppArmor, Docker and Podman.

Other arguments go to pytest. It works as root in a copy of this checkout; `runuser -u tester -- COMMAND` acts
as a member of the docker group. With no argument it runs the usual tests inside, and then those over ssh.
"""

import argparse
import shlex
import subprocess
import sys

from tests.vm.disks import REPOSITORY, VmError
from tests.vm.machine import booted, require_tools
from tests.vm.outside import reached_over_ssh

PYTEST = ["pytest", "-p", "no:cacheprovider"]
INSIDE = ["tests/vm/test_host.py", "tests/rig/network/test_conformance.py"]
OUTSIDE = shlex.join([sys.executable, "-m", *PYTEST, "tests/vm/test_over_ssh.py"])


def inside(command, images, options):
    with booted(command, images, options.clock) as guest:
        return guest.wait(options.seconds)


def outside(command, images, options):
    with reached_over_ssh(images, options.clock, options.seconds) as variables:
        try:
            return subprocess.call(
                command, shell=True, cwd=REPOSITORY, env=variables, timeout=options.seconds
            )
        except subprocess.TimeoutExpired:
            raise VmError(f"the command was still running after {options.seconds} s") from None


def main():
    parser = argparse.ArgumentParser("python -m tests.vm", description=__doc__, allow_abbrev=False)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--run", metavar="COMMAND", help="a shell command, in place of pytest")
    where.add_argument("--outside", metavar="COMMAND", help="one on this host, with the VM as DOCKER_HOST")
    parser.add_argument("--image", action="append", default=[], help="a local image to load as well")
    parser.add_argument("--no-images", action="store_true", help="load none, not even testbed-base")
    parser.add_argument("--clock", choices=["real", "virtual"], help="default: real with KVM, else virtual")
    parser.add_argument("--seconds", type=int, default=7200, help="stop the VM after this long")
    options, tests = parser.parse_known_args()
    if (options.run or options.outside) and tests:
        parser.error("put quotes around the command")
    if options.outside and options.no_images:
        parser.error("--outside needs testbed-base")
    images = [] if options.no_images else ["testbed-base:latest", *options.image]
    try:
        require_tools()
        if options.outside:
            return outside(options.outside, images, options)
        code = inside(options.run or shlex.join([*PYTEST, *(tests or INSIDE)]), images, options)
        if options.run or tests or not images:
            return code
        return outside(OUTSIDE, images, options) or code
    except VmError as error:
        print(error, file=sys.stderr)
        return 4
    except KeyboardInterrupt:
        return 130


sys.exit(main())
