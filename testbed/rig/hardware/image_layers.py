"""The host's folders that hold an image's files."""

import re
from pathlib import Path, PurePosixPath
from typing import Any

from testbed.rig.engine import arch_name
from testbed.rig.engine_kinds import has_containerd_store
from testbed.rig.owner import LABEL
from testbed.rig.tiny_programs import HOLD, holder_archive
from testbed.wire.trials import Image


def find_layers(api: Any, tag: str, image: Image) -> list[str]:
    if has_containerd_store(api):  # It names no folder, but a running container's mounts do.
        return lower_folders(_mounts_of_a_container(api, tag, image))
    layers = (api.inspect_image(image.id).get("GraphDriver") or {}).get("Data") or {}
    return [path for path in (*layers.get("LowerDir", "").split(":"), layers.get("UpperDir")) if path]


def _mounts_of_a_container(api: Any, tag: str, image: Image) -> str:
    """None of the image's own programs runs in it."""
    container = api.create_container(
        image.id,
        entrypoint=[HOLD],
        user="0",
        labels={LABEL: tag},
        healthcheck={"test": ["NONE"]},
        host_config=api.create_host_config(network_mode="none"),
        platform=image.platform,
    )
    api.put_archive(container, "/", holder_archive(arch_name(api.info()["Architecture"])))
    api.start(container)
    mounts = Path(f"/proc/{api.inspect_container(container)['State']['Pid']}/mounts").read_text()
    api.remove_container(container, v=True, force=True)
    return mounts


def lower_folders(mounts: str) -> list[str]:
    """Those of the overlay at the root, from the text of /proc/PID/mounts."""
    root = re.search(r"(?m)^\S+ / overlay (\S*upperdir=([^,\s]+)\S*)", mounts)
    if root is None:
        return []
    # Where the whole paths would not fit in a page, containerd gives them from its folder of snapshots.
    snapshots = PurePosixPath(root[2]).parent.parent
    lists = re.findall(r"lowerdir\+?=([^,]+)", root[1])
    return [str(snapshots / path) for paths in lists for path in paths.split(":")]
