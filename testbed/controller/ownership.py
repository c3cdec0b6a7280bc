"""Results belong to whoever asked for them."""

import os
from contextlib import suppress
from pathlib import Path


def give_to_sudo_user(folder: Path) -> None:
    if "SUDO_UID" not in os.environ or os.geteuid() != 0:
        return
    made_for_it = [folder.parent] if folder.parent == Path("runs") else []
    with suppress(OSError, KeyError, ValueError):  # Some file systems have no owners.
        for path in (*made_for_it, folder, *folder.rglob("*")):
            os.chown(path, int(os.environ["SUDO_UID"]), int(os.environ["SUDO_GID"]), follow_symlinks=False)
