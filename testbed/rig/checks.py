"""What this host can enforce, each proved by trying it."""

import io
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing

from docker.types import Mount
from pyroute2 import NetlinkError

from testbed.errors import RigError
from testbed.rig.control import Control
from testbed.rig.engine import ENGINE_ERRORS, NoEngine, arch_name, connect
from testbed.rig.files.isolation import LARGEST_COPY
from testbed.rig.files.layers import Overlay
from testbed.rig.hardware.cgroups import Cgroup
from testbed.rig.hardware.limits import Limits
from testbed.rig.hardware.qemu import INSTALL_HINT, enable_emulation
from testbed.rig.leftovers import remove_leftovers, scratch_root
from testbed.rig.network.fabric import raise_interface
from testbed.rig.network.namespace import Namespace
from testbed.rig.owner import LABEL, made_by
from testbed.rig.proxies.toxiproxy import start_server
from testbed.rig.proxies.toxiproxy_program import HOW_TO_GET, find_server, toxics_lacking
from testbed.rig.storage.loop import LoopDevice
from testbed.rig.tiny_programs import create_holder, ensure_holder_image
from testbed.spec.quantities import format_size
from testbed.wire.orders import Check

_SMALL = 32 * 2**20
_TAKE_TOO_MUCH = """
import sys
for folder in sys.argv[1:]:
    with open(folder + "/cgroup.procs", "w") as file:
        file.write("0")
taken = b"x" * (96 * 2**20)
"""


def _links(tag: str) -> str:
    namespace = Namespace.new()
    with namespace.netlink() as route:
        os.close(os.open("/dev/net/tun", os.O_RDWR))
        route.link("add", ifname="a", kind="veth", peer="b")
        index = raise_interface(route, "a")
        route.route("add", dst="10.200.0.0/24", oif=index, metrics={"attrs": [("RTAX_CC_ALGO", "cubic")]})
    namespace.close()
    return "namespaces, veth, TUN and CUBIC work"


def _group(tag: str, name: str) -> Cgroup:
    group = Cgroup.top(f"{tag}_{name}", as_slice=False)
    group.create()
    return group


def _memory(tag: str) -> str:
    group = _group(tag, "memory")
    limits = Limits(group, _SMALL, None)
    limits.apply()
    if wrong := limits.unenforced():
        raise RigError(f"{' and '.join(wrong)} cannot be set")
    folders = map(str, group.folders())
    if (
        subprocess.run(
            [sys.executable, "-S", "-c", _TAKE_TOO_MUCH, *folders], timeout=60, check=False
        ).returncode
        != -9
    ):
        raise RigError("a process took more than its limit and lived")
    return f"cgroup v{1 + group.unified} killed a process that went over its limit"


def _cores(tag: str) -> str:
    group = _group(tag, "cores")
    limits = Limits(group, None, [min(os.sched_getaffinity(0))])
    limits.apply()
    if limits.unenforced():
        raise RigError("the cpuset controller is missing")
    group.write("cpu.max" if group.unified else "cpu.cfs_quota_us", 1000)
    return f"quotas and cpusets work; a site can have up to {len(os.sched_getaffinity(0))} cores"


def _pause(tag: str) -> str:
    _group(tag, "pause").freeze(True)
    return "the cgroup freezer works"


def _files(tag: str) -> str:
    original = scratch_root() / tag / "original"
    original.mkdir()
    (Overlay(original, original.parent).view / "written").touch()
    if any(original.iterdir()):
        raise RigError("a write went through an overlay")
    return "overlay mounts keep each condition's files apart"


def _arm(tag: str) -> str:
    enable_emulation("arm64", tag, scratch_root() / tag)
    return "an arm64 program ran under qemu"


def _mounts(tag: str) -> str:
    api, shared = connect(), scratch_root() / tag / "shared"
    shared.mkdir()
    (shared / "proof").touch()
    try:
        ensure_holder_image(api, arch_name(api.info()["Architecture"]))
        api.start(holder := create_holder(api, tag, {"mounts": [Mount("/shared", str(shared), "bind")]}))
        if not os.path.exists(f"/proc/{api.inspect_container(holder)['State']['Pid']}/root/shared/proof"):
            raise RigError("the rig does not see the engine's containers, or they do not see its files")
    finally:
        for container in api.containers(all=True, filters={"label": f"{LABEL}={tag}"}):
            api.remove_container(container["Id"], force=True)
    return "a container started, and saw a folder of the rig's"


def _disks(tag: str) -> str:
    LoopDevice(_SMALL).close()
    return "loop devices and mkfs.ext4 work, for disks and power cuts"


def _toxiproxy(tag: str) -> str:
    try:
        program = find_server(connect, tag, scratch_root() / tag)
    except RigError as error:
        raise RigError("it is not here, and only a `toxic` fault needs it") from error
    with ExitStack() as stack:
        namespace = stack.enter_context(closing(Namespace.new()))
        with namespace.netlink() as route:
            route.link("set", index=1, state="up")
        control = Control(io.BytesIO())
        version = start_server(stack, control, program, namespace, _group(tag, "toxiproxy"), 0).version
    lacking = toxics_lacking(version)
    return f"Toxiproxy {version}" + (f", which is too old for {', '.join(lacking)}" if lacking else "")


_CHECKS: dict[str, tuple[Callable[[str], str], str]] = {
    "links": (_links, "load the kernel modules: `modprobe -a tun veth tcp_cubic`"),
    "memory": (_memory, "boot with `cgroup_enable=memory swapaccount=1` on the kernel's command line"),
    "cores": (_cores, "use a kernel with CONFIG_CFS_BANDWIDTH, and boot with `cgroup_enable=cpuset`"),
    "pause": (_pause, "use Linux 5.2 or later, or mount the freezer controller"),
    "files": (
        _files,
        f"`modprobe overlay`, with {scratch_root()} on a local disk; "
        f"until then, folders of up to {format_size(LARGEST_COPY)} are copied",
    ),
    "mounts": (_mounts, f"use an engine whose containers can mount its host's {scratch_root()}"),
    "disks": (_disks, "`modprobe loop`, and install e2fsprogs"),
    "arm": (_arm, INSTALL_HINT),
    "toxiproxy": (_toxiproxy, HOW_TO_GET),
}


def check_host(tag: str) -> list[Check]:
    results = []
    (scratch_root() / tag).mkdir(mode=0o700)
    try:
        for name, (check, remedy) in _CHECKS.items():
            try:
                results.append(Check(name=name, ok=True, detail=check(tag)))
            except NoEngine:
                continue  # The user's side has said so.
            except (RigError, OSError, NetlinkError, subprocess.TimeoutExpired, *ENGINE_ERRORS) as error:
                results.append(Check(name=name, ok=False, detail=str(error), remedy=remedy))
    finally:
        remove_leftovers(None, made_by(tag))
    return results
