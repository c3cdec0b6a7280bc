"""A container's volumes, bind mounts and small files."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from docker.types import Mount

from testbed.rig.files.isolation import Files
from testbed.rig.hardware.views.files import write_views
from testbed.rig.network.resolver import RESOLV_CONF
from testbed.rig.storage.volumes import volumes_of
from testbed.spec.services import Service
from testbed.wire.trials import System

_LOCAL_HOSTS = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n"


def mounts_for(
    api: Any, system: System, name: str, make_volume: Callable[[str], str], files: Files, scratch: Path
) -> list[Mount]:
    """What is not on the engine's host already is put in `scratch`, which that host shares."""
    mounts: dict[str, Mount] = {}
    # The shallowest first, so that one of the user's replaces what lies within another.
    for volume in sorted(volumes_of(api, system, name), key=lambda volume: len(Path(volume.target).parts)):
        if volume.type == "bind":
            sources = files.mounts(str(volume.source), volume.target)
        else:
            sources = {str(Path(volume.target)): make_volume(str(volume.source))}
        mounts = {at: mount for at, mount in mounts.items() if not Path(at).is_relative_to(volume.target)}
        mounts |= {at: Mount(at, source, volume.type, volume.read_only) for at, source in sources.items()}
    for target, text in system.services[name].files.items():
        path = Path(tempfile.mkdtemp(dir=scratch), "file")  # Only root may look into its folder.
        path.write_text(text, encoding="utf-8")
        path.chmod(0o444)
        mounts[target] = Mount(target, str(path), "bind", True)
    return list(mounts.values())


def name_files(service: Service, hostname: str, folder: Path) -> list[Mount]:
    """The rig's own, since Podman writes no resolv.conf for a holder, and puts the host name on loopback."""
    hosts = _LOCAL_HOSTS + "".join(f"{address}\t{name}\n" for name, address in service.extra_hosts.items())
    files = {"/etc/resolv.conf": RESOLV_CONF, "/etc/hosts": hosts, "/etc/hostname": f"{hostname}\n"}
    return [
        Mount(at, str(path), "bind", service.read_only) for at, path in write_views(folder, files).items()
    ]
