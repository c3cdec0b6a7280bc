"""Programs of a few instructions, made here so that no registry is needed: the holder's, and qemu's proof.

`hold` moves to a new network namespace for each byte on its stdin. When that ends, it sleeps for ever.
"""

import io
import struct
import tarfile
from typing import Any

import docker

from testbed.errors import RigError
from testbed.rig import elf
from testbed.rig.owner import LABEL

HOLDER_IMAGE, HOLD = "testbed-holder:2", "/hold"
_ADDRESS = 0x400000
_CODE = {
    ("amd64", "hold"): bytes.fromhex(
        "31c0 31ff 4889e6 ba01000000 0f05"  # read(0, the stack, 1)
        "85c0 7e0e"  # If nothing came, skip the next line.
        "bf00000040 b810010000 0f05 ebe0"  # unshare(CLONE_NEWNET), and start again.
        "b822000000 0f05 ebf7"  # pause(), in a loop.
    ),
    # The same four lines. ppoll() stands in for pause(), which arm64 lacks.
    ("arm64", "hold"): struct.pack(
        "<18I",
        *(0xD2800000, 0x910003E1, 0xD2800022, 0xD28007E8, 0xD4000001),
        *(0xF100001F, 0x540000AD),
        *(0xD2A80000, 0xD2800C28, 0xD4000001, 0x17FFFFF6),
        *(*range(0xD2800000, 0xD2800004), 0xD2800928, 0xD4000001, 0x17FFFFFA),
    ),
    ("armv7", "hold"): struct.pack(
        "<15I",
        *(0xE3A00000, 0xE1A0100D, 0xE3A02001, 0xE3A07003, 0xEF000000),
        *(0xE3500000, 0xDA000004),
        *(0xE3A00101, 0xE3A07E15, 0xE2877001, 0xEF000000, 0xEAFFFFF3),
        *(0xE3A0701D, 0xEF000000, 0xEAFFFFFC),
    ),
    # mov x0, 0; mov x8, SYS_exit; svc 0
    ("arm64", "exit"): struct.pack("<3I", 0xD2800000, 0xD2800BA8, 0xD4000001),
    # mov r0, 0; mov r7, SYS_exit; svc 0
    ("armv7", "exit"): struct.pack("<3I", 0xE3A00000, 0xE3A07001, 0xEF000000),
}


def tiny_program(arch: str, action: str) -> bytes:
    """A static ELF executable: its header, one loadable segment and the code."""
    if (arch, action) not in _CODE:
        raise RigError(f"containers on a {arch} host are not supported")
    code, wide = _CODE[arch, action], arch != "armv7"
    header_size, segment_size = (64, 56) if wide else (52, 32)
    start = header_size + segment_size
    size = start + len(code)
    identity = b"\x7fELF" + bytes([1 + wide, 1, 1]) + bytes(9)
    flags = 0 if wide else 0x05000000  # ARM's EABI version.
    fields = (
        2,
        elf.MACHINES[arch],
        1,
        _ADDRESS + start,
        header_size,
        0,
        flags,
        header_size,
        segment_size,
        1,
    )
    header = struct.pack("<HHIQQQIHHH6x" if wide else "<HHIIIIIHHH6x", *fields)
    if wide:
        segment = struct.pack("<IIQQQQQQ", 1, 5, 0, _ADDRESS, _ADDRESS, size, size, 0x10000)
    else:
        segment = struct.pack("<8I", 1, 0, _ADDRESS, _ADDRESS, size, size, 5, 0x10000)
    return identity + header + segment + code


def holder_archive(arch: str) -> bytes:
    program, archive = tiny_program(arch, "hold"), io.BytesIO()
    member = tarfile.TarInfo(HOLD.lstrip("/"))
    member.size, member.mode = len(program), 0o755
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(member, io.BytesIO(program))
    return archive.getvalue()


def ensure_holder_image(api: Any, arch: str) -> None:
    try:
        api.inspect_image(HOLDER_IMAGE)
    except docker.errors.NotFound:
        api.import_image_from_data(holder_archive(arch), *HOLDER_IMAGE.split(":"))


def create_holder(api: Any, tag: str, host: dict[str, Any], **settings: Any) -> str:
    """A container that does nothing, with no network. `host` is for `create_host_config`."""
    own = {"network_mode": "none", "log_config": {"type": "none"}, "security_opt": ["label=disable"]}
    container: str = api.create_container(
        HOLDER_IMAGE,
        [HOLD],
        labels={LABEL: tag},
        stop_signal="SIGKILL",  # Podman, told to remove it, would wait ten seconds for it to heed another.
        host_config=api.create_host_config(**own, **host),
        **settings,
    )["Id"]
    return container
