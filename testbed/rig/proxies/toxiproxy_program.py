"""Finds Toxiproxy's server. The user's side asks too, on any OS, so this imports nothing of the kernel's."""

import io
import re
import shutil
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from testbed.errors import RigError
from testbed.rig.owner import LABEL

PROGRAM = "toxiproxy-server"
HOW_TO_GET = (
    f"put {PROGRAM} on the PATH, or pull shopify/toxiproxy from GitHub's container registry, "
    "as its README says (Docker Hub's stopped at 2.1.4)"
)
MISSING = f"a `toxic` fault needs Toxiproxy: {HOW_TO_GET}"
# The first release in which each works, from its changelog. An older slicer crashes if sizes do not vary.
_SINCE = {
    "limit_data": (2, 1, 0),
    "timeout": (2, 1, 1),
    "reset_peer": (2, 2, 0),
    "slicer": (2, 4, 0),
    "packet_loss": (2, 12, 1),
}


def toxics_lacking(version: str) -> list[str]:
    """A build from source has no release's number, and is taken to have them all."""
    number = re.fullmatch(r"v?(\d+)\.(\d+)\.(\d+)", version)
    return [name for name, since in _SINCE.items() if number and tuple(map(int, number.groups())) < since]


def official_image(api: Any) -> str | None:
    """The newest one on the engine, from whichever registry it came."""
    for image in sorted(api.images(), key=lambda image: -image["Created"]):
        if any(
            f"/{tag}".rpartition(":")[0].endswith("/shopify/toxiproxy") for tag in image["RepoTags"] or []
        ):
            return str(image["Id"])
    return None


def find_server(connect: Callable[[], Any], tag: str, scratch: Path) -> str:
    if found := shutil.which(PROGRAM):
        return found
    api = connect()
    if (image := official_image(api)) is None:
        raise RigError(MISSING)
    # The image holds one static program, so that is taken out and run like one from the PATH.
    inside = api.inspect_image(image)["Config"]["Entrypoint"][0]
    container = api.create_container(image, labels={LABEL: tag}, network_disabled=True)
    with tarfile.open(fileobj=io.BytesIO(b"".join(api.get_archive(container, inside)[0]))) as archive:
        program = archive.extractfile(Path(inside).name)
        if program is None:
            raise RigError(f"{inside} in Toxiproxy's image is no program")
        (scratch / PROGRAM).write_bytes(program.read())
    (scratch / PROGRAM).chmod(0o755)
    api.remove_container(container)
    return str(scratch / PROGRAM)
